"""The science: flow tables and the two trainers. Runs without Ray, MLflow, Optuna or pydantic."""
