"""Typed, frozen config models, their loader, and inference from a sample of the table."""
