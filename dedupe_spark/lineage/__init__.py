"""Carry cluster ids from one run to the next, and say what changed."""
