"""What one value means: a normal form for each kind, such as text, dates and phone numbers."""
