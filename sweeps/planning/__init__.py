"""Which trials run, and in what order."""
