"""The merge rules applied to Arrow tables. No Spark and no I/O."""
