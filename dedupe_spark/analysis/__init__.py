"""What analysts do with a published run: explain it, audit it, label and tune, and read its pages."""
