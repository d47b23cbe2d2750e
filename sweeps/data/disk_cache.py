"""Prepared data on disk, so that a large file is read and encoded once.

Entries are pickles of a user's own flows, so the folder is theirs alone, and is never shared.
"""

import mmap
import os
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweeps.files import replacing

CACHE_BYTES = 20 * 2**30
_WORTH_CACHING_SECONDS = 3.0
_ALIGNMENT = 64


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ids-sweeps")


def cached(key: str, compute: Callable[[], Any]) -> Any:
    entry = cache_folder() / f"{key}.pickle"
    if entry.exists():
        entry.touch()
        return _load(entry)
    started = time.perf_counter()
    value = compute()
    if time.perf_counter() - started < _WORTH_CACHING_SECONDS:
        return value
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            _dump(value, scratch)
        _trim(entry.parent)
    except OSError:  # a full or read-only disk costs only the next run's time
        return value
    # Mapped from disk, the arrays do not count twice while Ray copies them.
    return _load(entry) if entry.exists() else value


def split_off_arrays(value: Any) -> tuple[bytes, list[memoryview]]:
    """A pickle without the arrays' bytes, and those bytes, uncopied: how Ray stores a value too."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return rest, [array.raw() for array in arrays]


def _dump(value: Any, path: Path) -> None:
    rest, arrays = split_off_arrays(value)
    with path.open("wb") as file:
        pickle.dump((rest, [len(array) for array in arrays]), file)
        for array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(array)


def _load(path: Path) -> Any:
    """With plain arrays. Ray would copy a `numpy.memmap` into every worker."""
    with path.open("rb") as file:
        rest, sizes = pickle.load(file)
        end, mapped = file.tell(), memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    arrays = []
    for size in sizes:
        start = end + -end % _ALIGNMENT
        end = start + size
        arrays.append(mapped[start:end])
    return pickle.loads(rest, buffers=arrays)


def _trim(folder: Path) -> None:
    kept = 0
    for entry in sorted(folder.glob("*.pickle"), key=lambda entry: -entry.stat().st_mtime):
        kept += entry.stat().st_size
        if kept > CACHE_BYTES:
            entry.unlink()
