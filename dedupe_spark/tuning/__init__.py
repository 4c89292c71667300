"""From labels to a model: which pairs to ask about, the fit, and what each threshold would do."""
