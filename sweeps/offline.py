"""Keeps Ray and MLflow from contacting anyone. Users run this on sensitive captures."""

import os

_NO_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",  # or a head reports that reports are disabled
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DO_NOT_TRACK": "true",
}
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def forbid_reports() -> None:
    """Call before importing Ray or MLflow, which read these as they load."""
    os.environ.update(_NO_REPORTS)
    bypass_proxy()


def bypass_proxy(*hosts: str) -> None:
    """Keeps traffic for loopback and for `hosts` from a proxy that the environment names."""
    if not any(os.environ.get(name) or os.environ.get(name.upper()) for name in _PROXIES):
        return  # on macOS, a lone no_proxy would turn the system's proxy off
    names = ["no_proxy", "NO_PROXY"]
    if "no_grpc_proxy" in os.environ:  # gRPC then reads no other
        names.append("no_grpc_proxy")
    usual = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    for name in names:
        given = os.environ.get(name) or usual
        if given == "*":  # Python knows it only by itself, so gRPC gets a list of its own
            os.environ.setdefault("no_grpc_proxy", ",".join([*_LOOPBACK, *hosts]))
        else:
            direct = dict.fromkeys([*given.split(","), *_LOOPBACK, *hosts])
            os.environ[name] = ",".join(filter(None, direct))
