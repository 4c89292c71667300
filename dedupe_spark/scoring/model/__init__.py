"""From a pair's signals to the probability that it is a match."""
