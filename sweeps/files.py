"""Writing files that are whole or absent, and safe to open in a spreadsheet."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ids.permissions import copy_permissions


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which becomes `path`, with its permissions, if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}-{path.name}")
    scratch.unlink(missing_ok=True)  # of a killed process: in a container, ids repeat
    try:
        if path.exists():
            scratch.touch(0o600)  # nobody may open it who could not open `path`
        yield scratch
        with scratch.open("r+b") as file:  # or a power cut could leave `path` empty
            os.fsync(file.fileno())
        copy_permissions(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Deletes a file, a link or a folder, if there is one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def in_real_home(path: Path) -> Path:
    """Expands `~`. cluster/start.sh gives jobs a HOME that it deletes, and names the real one."""
    path, real = path.expanduser(), os.environ.get("SWEEPS_REAL_HOME")
    if real and path.is_relative_to(Path.home()):
        return Path(real, path.relative_to(Path.home()))
    return path


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")  # odd file names


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: object) -> object:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
        )

    text = table.select_dtypes(exclude=["number", "bool"])
    write_text(path, table.assign(**text.map(as_text)).to_csv(index=False))
