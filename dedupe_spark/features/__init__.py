"""The table that matching works on: normalised values, key hashes and term frequencies."""
