"""Using a saved model: `score`, `fit` and `update`."""
