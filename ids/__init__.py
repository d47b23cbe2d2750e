"""The science: flows, methods and evaluation. Runs without Ray, MLflow, Optuna or pydantic."""

import os

# Large tensors then take huge pages on Linux. Faulting in small ones can double an epoch's time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
