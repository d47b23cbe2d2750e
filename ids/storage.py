"""Fitted things as plain arrays and JSON, so that loading a model never runs code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ids.errors import InputError

MODEL_FORMAT = 1
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "model.safetensors"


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
        if folder.exists() and not _holds_only_a_model(folder):
            raise InputError(f"{folder} holds something other than a model: choose another name")
        arrays = {key: np.asarray(array, order="C") for key, array in self.arrays.items()}
        description = json.dumps({"format_version": MODEL_FORMAT} | self.meta, indent=1)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=".saving-") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            (new / ARRAYS_FILE).write_bytes(safetensors.numpy.save(arrays))
            (new / DESCRIPTION_FILE).write_text(description, encoding="utf-8")
            if folder.exists():
                folder.rename(old)
            new.rename(folder)

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        try:
            meta = json.loads((folder / DESCRIPTION_FILE).read_bytes())
            version = meta.pop("format_version", None)
            arrays = safetensors.numpy.load((folder / ARRAYS_FILE).read_bytes())
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"{folder} is not a saved model: {error}") from error
        if version != MODEL_FORMAT:
            raise InputError(
                f"{folder} has model format {version}, and this release reads {MODEL_FORMAT}: "
                "upgrade ids-sweeps"
            )
        return cls(meta, arrays)


def _holds_only_a_model(folder: Path) -> bool:
    own = {DESCRIPTION_FILE, ARRAYS_FILE}
    return folder.is_dir() and all(entry.name in own for entry in folder.iterdir())
