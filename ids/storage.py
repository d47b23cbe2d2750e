"""Fitted things as plain arrays and JSON, so that loading a model never runs code."""

import json
import platform
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ids.errors import InputError

MODEL_FORMAT = 2
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "model.safetensors"
MLFLOW_FILE = "MLmodel"
_SAVING = ".saving-"
_READS = 100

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
        with TemporaryDirectory(dir=folder.parent, prefix=_SAVING) as scratch:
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
        """A model of any format so far, as today's. If it is being replaced, the new one."""
        for _ in range(_READS):
            before = _identity(folder)
            try:
                return cls._read(folder)
            except InputError:
                saving = any(folder.resolve().parent.glob(f"{_SAVING}*"))
                if not saving and _identity(folder) == before:
                    raise
            time.sleep(0.01)
        return cls._read(folder)

    @classmethod
    def _read(cls, folder: Path) -> "Stored":
        meta = _description(folder)
        if (version := meta.pop("format_version")) not in (1, MODEL_FORMAT):
            raise InputError(
                f"{folder} has model format {version}, and this release reads up to "
                f"{MODEL_FORMAT}: upgrade ids-sweeps"
            )
        try:
            content = (folder / ARRAYS_FILE).read_bytes()
            arrays = safetensors.numpy.load(content)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder} is not a saved model: {error}") from error
        if zlib.crc32(content) != meta.pop("checksum", None):
            raise InputError(f"{folder} is damaged: {ARRAYS_FILE} is not the one that was saved")
        with reporting_damage(folder):
            return _from_format_1(cls(meta, arrays)) if version == 1 else cls(meta, arrays)


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """An edited description can go wrong in any way."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        reason = " ".join(repr(error).split())[:200]
        raise InputError(f"{folder} is damaged: {reason}") from error


def _from_format_1(old: Stored) -> Stored:
    meta, known = old.meta, Stored()
    if meta["kind"] == "replay":
        method, threshold, space = "fn-gnn", 0.0, old.part("space")
        scorer = Stored({key: meta[key] for key in ("seed", "tasks")}).including(
            network=old.part("network"), buffer=old.part("buffer")
        )
    else:
        method, threshold, features = "anomal-e", meta["threshold"], old.part("features")
        about = {"kind": "columns", "width": len(features.arrays["mean"]), "encoders": 1}
        space = Stored(about).including(**{"0": features})
        # It had a detector for each size of file. The first is the one that its sweep scored.
        first = old.part("detectors").part("0")
        detector, unknown = Stored(arrays=first.arrays), np.empty((0, 0))
        traffic: dict[str, np.ndarray] = dict.fromkeys(("cuts", "least", "greatest"), unknown)
        traffic["alerts"] = np.full(2, first.meta["alert_rate"])
        known = known.including(**{"0": Stored(arrays=traffic)})
        scorer = Stored({"scale": meta["scale"]}).including(
            encoder=old.part("encoder"), detector=detector, allowance=Stored()
        )
    config = {"method": method} | meta["config"]
    described = {"threshold": threshold, "config": config, "origin": meta.get("origin", {})}
    return Stored(described).including(space=space, scorer=scorer, usual=Stored(), known=known)


def _identity(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = folder.stat()
        return status.st_ino, status.st_ctime_ns
    return None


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
