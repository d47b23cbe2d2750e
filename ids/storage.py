"""Fitted things as plain arrays and JSON, so that loading a model never runs code."""

import json
import platform
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ids.errors import InputError

MODEL_FORMAT = 1
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "model.safetensors"
MLFLOW_FILE = "MLmodel"

Config = TypeVar("Config")

# All that MLflow needs to load the folder and to register it.
_MLFLOW_MODEL = f"""\
flavors:
  python_function:
    loader_module: ids.models
    python_version: "{platform.python_version()}"
"""


@dataclass(frozen=True)
class Stored:
    meta: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def including(self, **parts: "Stored") -> "Stored":
        """A copy that also holds each of `parts` under its name."""
        meta, arrays = dict(self.meta), dict(self.arrays)
        for name, part in parts.items():
            meta[name] = part.meta
            arrays |= {f"{name}/{key}": array for key, array in part.arrays.items()}
        return Stored(meta, arrays)

    def part(self, name: str) -> "Stored":
        prefix = f"{name}/"
        arrays = {k.removeprefix(prefix): a for k, a in self.arrays.items() if k.startswith(prefix)}
        return Stored(self.meta[name], arrays)

    def write(self, folder: Path) -> None:
        """Makes `folder` this model, whole or not at all. Only another model is ever replaced."""
        folder = folder.resolve()
        refuse_non_model(folder)
        arrays = safetensors.numpy.save(
            {k: np.asarray(a, order="C") for k, a in self.arrays.items()}
        )
        header = {"format_version": MODEL_FORMAT, "checksum": zlib.crc32(arrays)}
        description = json.dumps(header | self.meta, indent=1)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=".saving-") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            (new / ARRAYS_FILE).write_bytes(arrays)
            (new / MLFLOW_FILE).write_text(_MLFLOW_MODEL, encoding="utf-8")
            (new / DESCRIPTION_FILE).write_text(description, encoding="utf-8")
            if folder.exists():
                folder.rename(old)
            new.rename(folder)

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        meta = _description(folder)
        if (version := meta.pop("format_version")) != MODEL_FORMAT:
            raise InputError(
                f"{folder} has model format {version}, and this release reads {MODEL_FORMAT}: "
                "upgrade ids-sweeps"
            )
        try:
            content = (folder / ARRAYS_FILE).read_bytes()
            arrays = safetensors.numpy.load(content)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder} is not a saved model: {error}") from error
        if zlib.crc32(content) != meta.pop("checksum", None):
            raise InputError(f"{folder} is damaged: {ARRAYS_FILE} is not the one that was saved")
        return cls(meta, arrays)


def restored_settings(kind: type[Config], values: dict[str, Any]) -> Config:
    """A saved configuration, unchecked: scoring needs no plug-in that only training called."""
    config = object.__new__(kind)
    vars(config).update({f.name: values.get(f.name, f.default) for f in fields(kind)})  # type: ignore[arg-type]
    return config


def refuse_non_model(folder: Path) -> None:
    """Passes if nothing but a saved model would be lost by replacing `folder`."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    with suppress(InputError):
        _description(folder)
        if {entry.name for entry in folder.iterdir()} <= {
            DESCRIPTION_FILE,
            ARRAYS_FILE,
            MLFLOW_FILE,
        }:
            return
    raise InputError(f"{folder} holds something other than a model: choose another name")


def _description(folder: Path) -> dict[str, Any]:
    try:
        meta = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a saved model: {error}") from error
    if not isinstance(meta, dict) or "format_version" not in meta:
        raise InputError(f"{folder} is not a saved model: {DESCRIPTION_FILE} has no format version")
    return meta
