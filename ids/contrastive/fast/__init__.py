"""The exact shortcut for the built-in model: on hosts and distinct host pairs, not on edges."""
