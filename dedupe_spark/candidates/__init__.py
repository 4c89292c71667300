"""Find the pairs that are worth scoring, without comparing every pair."""
