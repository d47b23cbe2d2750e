"""The studies of all methods together: `compare` and `best`."""
