"""Blocking recall, from a sample of records that is compared with the whole table."""
