"""The Spark session, and the exchange by which shards send each other rows."""
