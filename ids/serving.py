"""Serving a model with MLflow: the files that it needs, and what a client may send."""

import json
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from ids.errors import InputError
from ids.urls import clean_url

MLFLOW_FILES = ("MLmodel", "python_env.yaml", "conda.yaml", "requirements.txt")

_PACKAGE = "ids-sweeps"
_PINNED = (
    *("mlflow", "numba", "numpy", "pandas", "pyarrow"),
    *("safetensors", "scikit-learn", "torch", "torch-geometric"),
)
_OUTPUTS = [{"name": "score", "type": "double"}, {"name": "attack", "type": "integer"}]


def frame_sent(sent: object) -> pd.DataFrame:
    """Returns a client's flows as a DataFrame. MLflow passes JSON on in several shapes."""
    if isinstance(sent, pd.DataFrame):
        return sent
    with suppress(ValueError, TypeError):
        if isinstance(sent, dict):  # columns, or one record
            return pd.DataFrame({name: np.atleast_1d(cells) for name, cells in sent.items()})
        if isinstance(sent, list | np.ndarray) and all(isinstance(each, dict) for each in sent):
            return pd.DataFrame(list(sent))
    raise InputError("a served model takes flows, as a table or as records, and reads no file")


@cache
def mlflow_files() -> dict[str, str]:
    """Returns the text of each of `MLFLOW_FILES`."""
    python, requirements = platform.python_version(), _requirements()
    flavor = {
        "loader_module": "ids.models",
        "python_version": python,
        "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
    }
    # No inputs are declared. MLflow would drop each column that is spelled otherwise than in
    # training, and refuse whole numbers in a column that had fractions; the reader takes both.
    signature = {"inputs": None, "outputs": json.dumps(_OUTPUTS)}
    described = {
        "MLmodel": {"flavors": {"python_function": flavor}, "signature": signature},
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip", "setuptools", "wheel"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": _PACKAGE,
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    files = {name: yaml.safe_dump(content, sort_keys=False) for name, content in described.items()}
    return files | {"requirements.txt": "".join(f"{line}\n" for line in requirements)}


def _requirements() -> list[str]:
    lines = [_own_requirement()]
    for name in _PINNED:
        with suppress(metadata.PackageNotFoundError):
            # An index has no local builds, such as 2.13.0+cpu.
            lines.append(f"{name}=={metadata.version(name).partition('+')[0]}")
    return lines


def _own_requirement() -> str:
    """From where it was installed, as `pip freeze` says it: its bare name may be a stranger's."""
    for installed in metadata.distributions(name=_PACKAGE):
        if direct := installed.read_text("direct_url.json"):
            source = json.loads(direct)
            url = clean_url(source["url"])
            if vcs := source.get("vcs_info"):
                user = "git@" if source["url"].startswith("ssh://git@") else ""
                url = f"{vcs['vcs']}+{url.replace('://', f'://{user}', 1)}@{vcs['commit_id']}"
            return f"{_PACKAGE} @ {url}"
        if installed.read_text("INSTALLER"):  # and not a build's leftovers in a checkout
            return f"{_PACKAGE}=={installed.version}"
    return f"{_PACKAGE} @ {Path(__file__).resolve().parents[1].as_uri()}"
