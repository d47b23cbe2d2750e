"""Hashes and versions: what a result is keyed by, and what is recorded beside it."""

import hashlib
import json
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import ids

_LIBRARIES = (
    *("ids-sweeps", "torch", "torch-geometric", "numpy", "numba", "pandas", "pyarrow"),
    *("scikit-learn", "ray", "mlflow", "optuna"),
)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def code_version(plugin_sources: Iterable[str] = ()) -> str:
    """Changes with any line of `ids` or of a plug-in, so a bug fix never resumes old numbers."""
    root = Path(ids.__file__).parent
    sources = {p.relative_to(root).as_posix(): p.read_text("utf-8") for p in root.rglob("*.py")}
    return digest(sources, list(plugin_sources))


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:  # a job's working directory is imported, not installed
            found[library] = "not installed"
    return found
