"""The config applied to Arrow tables: features, signals, the score and verdicts. No Spark and no I/O."""
