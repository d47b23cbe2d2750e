"""Fitted things as plain arrays and JSON, so that loading a model never runs code."""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ids.errors import InputError
from ids.permissions import copy_permissions
from ids.serving import MLFLOW_FILES, mlflow_files
from ids.urls import as_typed, clean_url, is_url

MODEL_FORMAT = 2
DESCRIPTION_FILE = "model.json"
ARRAYS_FILE = "model.safetensors"
_EDITABLE = ("threshold", "origin")
_SAVING = ".saving-"
_READS = 100
_DAMAGE = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RuntimeError)


@dataclass(frozen=True)
class Stored:
    meta: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    as_saved: bool = True  # False if `meta` had no checksum, as in format 1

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
        header = {
            "format_version": MODEL_FORMAT,
            "checksum": zlib.crc32(arrays),
            "settings_checksum": _settings_checksum(self.meta),
        }
        description = json.dumps(header | self.meta, indent=1)
        texts = mlflow_files() | {DESCRIPTION_FILE: description}
        _replace(folder, {ARRAYS_FILE: arrays} | {k: text.encode() for k, text in texts.items()})

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        """A model of any format so far, as today's. If it is being replaced, the new one."""
        return between_saves(lambda: cls._read(folder), folder)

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
            saved = meta.pop("settings_checksum", None)
            if saved is not None and saved != _settings_checksum(meta):
                raise InputError(
                    f"{folder} is damaged: {DESCRIPTION_FILE} no longer fits the weights; only "
                    f"its {' and '.join(_EDITABLE)} may be edited"
                )
            stored = _from_format_1(cls(meta, arrays)) if version == 1 else cls(meta, arrays)
        return replace(stored, as_saved=saved is not None)


@contextmanager
def reporting_damage(folder: Path) -> Iterator[None]:
    """An edited description can go wrong in any way."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        reason = " ".join(repr(error).split())[:200]
        raise InputError(f"{folder} is damaged: {reason}") from error


def _from_format_1(old: Stored) -> Stored:
    meta, known = old.meta, Stored()
    if meta["kind"] == "replay":
        method, threshold, space = "fn-gnn", meta.get("threshold", 0.0), old.part("space")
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
        traffic["alerts"] = np.full((1, 2), first.meta["alert_rate"])
        known = known.including(**{"0": Stored(arrays=traffic)})
        scorer = Stored({"scale": meta["scale"], "features": about["width"]}).including(
            encoder=old.part("encoder"), detector=detector, allowance=Stored()
        )
    config = {"method": method} | meta["config"]
    described = {"threshold": threshold, "config": config, "origin": meta.get("origin", {})}
    described["in_sequence"] = meta["kind"] == "replay"
    return Stored(described).including(space=space, scorer=scorer, usual=Stored(), known=known)


def _settings_checksum(meta: dict[str, Any]) -> int:
    """It survives what tools such as jq do to JSON: other spacing, order, or 1 for 1.0."""
    fixed = {key: value for key, value in meta.items() if key not in _EDITABLE}
    alike = json.loads(json.dumps(fixed), parse_int=float)
    return zlib.crc32(json.dumps(alike, sort_keys=True).encode())


def local_folder(location: str | os.PathLike[str], what: str = "a model") -> Path:
    """`location` as a path. `Path` alone would take s3://a/b for a folder named `s3:`."""
    if is_url(name := as_typed(location)):
        raise InputError(f"{what} is a local folder, and {clean_url(name)} is a URL: copy it")
    return Path(name).expanduser()


def between_saves[Read](read: Callable[[], Read], folder: Path) -> Read:
    """Returns `read()`, which is tried again if it failed while `folder` was being replaced."""
    around = folder.resolve().parent
    for _ in range(_READS):
        before = _last_change(around)
        try:
            return read()
        except InputError:
            if not any(around.glob(f"{_SAVING}*")) and _last_change(around) == before:
                raise
        time.sleep(0.01)
    return read()


def _last_change(folder: Path) -> int | None:
    with suppress(OSError):
        return folder.stat().st_ctime_ns
    return None


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=_SAVING) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        for name, content in files.items():
            with (new / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave neither model
            copy_permissions(folder / name, new / name)
        copy_permissions(folder, new)
        try:
            with suppress(FileNotFoundError):
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():  # interrupted between the two
                old.rename(folder)


def refuse_non_model(folder: Path) -> None:
    """Passes if nothing but a saved model would be lost by replacing `folder`."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    with suppress(InputError):
        _description(folder)
        names = {entry.name for entry in folder.iterdir()}
        if names <= {DESCRIPTION_FILE, ARRAYS_FILE, *MLFLOW_FILES}:
            return
    raise InputError(f"{folder} holds something other than a model: choose another name")


def _description(folder: Path) -> dict[str, Any]:
    try:
        meta = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{folder} is not a saved model: {error}") from error
    if not isinstance(meta, dict) or "format_version" not in meta:
        raise InputError(f"{folder} is not a saved model: {DESCRIPTION_FILE} has no format version")
    return meta
