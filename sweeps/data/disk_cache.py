"""Prepared data on disk, so that a large file is read and encoded once.

Entries are pickles of a user's own flows, so the folder is theirs alone, and is never shared.
"""

import mmap
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from sweeps.files import replacing

CACHE_BYTES = 20 * 2**30
_WORTH_CACHING_SECONDS = 3.0
_ALIGNMENT = 64
_CHECKSUM_BYTES = 8


class _Damaged(Exception):
    """An entry is not as it was written."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ids-sweeps")


def cached(key: str, compute: Callable[[], Any]) -> Any:
    entry = cache_folder() / f"{key}.pickle"
    with suppress(OSError, _Damaged):  # then it is prepared again
        value = _load(entry)
        with suppress(OSError):
            os.utime(entry)
        return value
    started = time.perf_counter()
    value = compute()
    if time.perf_counter() - started < _WORTH_CACHING_SECONDS:
        return value
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            _dump(value, scratch)
        _trim(entry.parent)
        # Mapped from disk, the arrays do not count twice while Ray copies them.
        return _load(entry)
    except (OSError, _Damaged):  # a full or read-only disk costs only the next run's time
        return value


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
    checksum = xxhash.xxh3_64_digest(_mapped(path))
    with path.open("ab") as file:
        file.write(checksum)


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            raise _Damaged
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _load(path: Path) -> Any:
    """With plain arrays. Ray would copy a `numpy.memmap` into every worker."""
    mapped = _mapped(path)
    if xxhash.xxh3_64_digest(mapped[:-_CHECKSUM_BYTES]) != mapped[-_CHECKSUM_BYTES:]:
        raise _Damaged
    with path.open("rb") as file:
        rest, sizes = pickle.load(file)
        end = file.tell()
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
