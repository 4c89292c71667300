"""The output folder, what a run leaves in it for the next, and the copies that go elsewhere."""
