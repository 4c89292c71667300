"""Measure a run's clusters against known answers."""
