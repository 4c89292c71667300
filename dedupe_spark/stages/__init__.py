"""DataFrames in, DataFrames out. No stage imports another."""
