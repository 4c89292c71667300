"""Complete a config from a sample of the table. No stage knows whether its config was inferred."""
