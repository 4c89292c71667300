"""Give each candidate pair its signals, its score and its verdict."""
