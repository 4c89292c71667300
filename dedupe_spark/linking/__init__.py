"""Look each record of a feed up in a master list."""
