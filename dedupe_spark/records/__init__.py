"""Give each row its identity, and spread the rows over shards."""
