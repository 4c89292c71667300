"""Remove records from an output folder for good: from every kept run, and from all that lies beside them."""
