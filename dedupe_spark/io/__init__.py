"""Reading, materialising and publishing."""
