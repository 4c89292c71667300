"""Measure how two records agree and differ."""
