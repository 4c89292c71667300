"""The Python interface. The package itself exports its public names."""
