"""The order of the stages, from rows to a published run."""
