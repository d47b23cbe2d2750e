"""Keeps Ray and MLflow from contacting anyone. Users run this on sensitive captures."""

import os

_NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",  # or a head reports that reports are disabled
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DO_NOT_TRACK": "true",
}


def forbid_reports() -> None:
    """Call before importing Ray or MLflow, which read these as they load."""
    os.environ.update(_NO_REPORTS)
