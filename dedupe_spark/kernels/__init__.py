"""Arrays in, arrays out: no Spark, no I/O and no config objects."""
