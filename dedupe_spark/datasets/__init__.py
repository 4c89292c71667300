"""Invented tables with known duplicates, for the tests, benchmarks and notebooks. The job uses none."""
