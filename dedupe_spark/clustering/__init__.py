"""From duplicate links to clusters whose members agree with each other."""
