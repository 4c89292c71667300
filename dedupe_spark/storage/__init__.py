"""Files on any Hadoop file system, Parquet folders, catalogs and databases."""
