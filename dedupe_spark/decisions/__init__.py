"""People's verdicts on pairs: reading them, their history, and their effect on a run."""
