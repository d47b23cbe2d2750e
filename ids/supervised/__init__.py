"""Methods that learn from labelled attacks, on one dataset."""
