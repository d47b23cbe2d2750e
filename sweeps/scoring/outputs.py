"""Where `score` writes: a file, a bucket, a pipe or standard output. Nothing else is replaced."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

from ids.errors import InputError
from ids.flows.reading.parts import Part, chunks, locate, reported
from ids.storage import DESCRIPTION_FILE
from ids.urls import BUCKET_SCHEMES, as_typed, clean_message, clean_url, is_url, open_bucket
from sweeps.files import replacing
from sweeps.scoring.file_formats import FileFormat, Write
from sweeps.scoring.schemas import ALERTS, DRIFT, SCORES_AND_CLASSES
from sweeps.store.folder import refuse_a_sweeps_own
from sweeps.store.locations import lasting, refuse_among_flows

STANDARD = "-"  # input or output
_LONGEST_LINE = 1 << 16


@dataclass(frozen=True)
class Output:
    name: str  # for messages, so without credentials
    format: FileFormat
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    place: str = ""  # the same for two names of one file; empty for a pipe or a device

    @classmethod
    def checked(cls, option: str, location: str, default_format: str) -> "Output":
        """Refuses, before the work and not after it, a place that must not or cannot be written."""
        if location in (STANDARD, "/dev/stdout"):
            stream = partial(_flushed, sys.stdout.buffer)
            return cls("standard output", FileFormat(default_format), stream, STANDARD)
        name = clean_url(location := as_typed(location))
        form = FileFormat.of(name, default_format)
        if not name or name.endswith("/"):
            raise InputError(f"{option} names a file, and {name!r} is none: choose another")
        if is_url(location):
            return cls(name, form, _in_bucket(option, location), name)
        path = lasting(Path(location))
        name = str(path)
        if path.is_fifo() or path.is_char_device():
            return cls(name, form, lambda: path.open("wb"))
        refuse_a_sweeps_own(option, path)
        path = path.resolve()
        _check_file(option, name, path)
        return cls(name, form, partial(_replacing_file, path), path.as_posix())

    @contextmanager
    def writer(self, schema: pa.Schema) -> Iterator[Write]:
        """Yields a function that appends a table. A file appears only if the block ends well."""
        with self.open() as file, self.format.writer(file, schema) as write:
            yield write


def refuse_clashes(outputs: Sequence[Output], data: Sequence[str]) -> None:
    """An empty log could pass for an earlier output, so the names are compared too."""
    places = {output.place for output in outputs if output.place}
    if len(places) < sum(bool(output.place) for output in outputs):
        raise InputError("two outputs name the same file: choose another for one")
    inputs = {file for each in data for file in _files_of(each)}
    for output in outputs:
        if output.place in inputs:
            raise InputError(f"{output.name} is among the files to score: choose another output")
        if Path(output.place).is_absolute():
            refuse_among_flows("output", Path(output.name), data)


def is_stream(data: str) -> bool:
    return data in (STANDARD, "/dev/stdin") or (not is_url(data) and Path(data).is_fifo())


def refuse_unwritable(option: str, path: Path) -> None:
    above = next(filter(Path.exists, path.resolve().parents), path)
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"cannot write in {above}: choose another {option}")


def _files_of(data: str) -> list[str]:
    """Also refuses a missing file, before any other is scored."""
    if is_stream(data):
        return []
    if is_url(data):
        return [clean_url(data)]
    return [Path(part.name).expanduser().resolve().as_posix() for part in locate(data).files]


@contextmanager
def _flushed(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    yield stream
    stream.flush()


def _check_file(option: str, name: str, path: Path) -> None:
    if (path.parent / DESCRIPTION_FILE).exists():
        raise InputError(f"{name} is inside a model: choose another {option}")
    refuse_unwritable(option, path)
    if path.exists():
        part = Part(name, 0, lambda: path.open("rb"))
        _refuse_other_content(option, name, part if path.is_file() else None)


@contextmanager
def _replacing_file(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path) as scratch, scratch.open("wb") as file:
        yield file


def _in_bucket(option: str, location: str) -> Callable[[], AbstractContextManager[IO[bytes]]]:
    name = clean_url(location)
    if not location.startswith(BUCKET_SCHEMES):
        raise InputError(f"cannot write to {name}: {option} takes a path, s3:// or gs://")
    with _bucket_errors(name):
        system, key = open_bucket(location)
        found = system.get_file_info(key)
        if found.type != pyarrow.fs.FileType.NotFound or "/" not in key:
            part = Part(name, 0, partial(system.open_input_file, key))
            _refuse_other_content(option, name, part if found.is_file else None)

    @contextmanager
    def uploading() -> Iterator[IO[bytes]]:
        # By way of a file: closing an upload stores what it has so far, after an error too.
        with TemporaryDirectory() as folder:
            with (scratch := Path(folder, "upload")).open("wb") as file:
                yield file
            with _bucket_errors(name):
                pyarrow.fs.copy_files(str(scratch), key, destination_filesystem=system)

    return uploading


@contextmanager
def _bucket_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        cause = clean_message(str(error).partition("\n")[0])
        raise InputError(f"cannot write {name}: {cause}") from None


def _refuse_other_content(option: str, name: str, part: Part | None) -> None:
    """Only earlier scores or alerts are replaced, so a slip cannot cost anyone their flows."""
    with suppress(InputError, ValueError, RecursionError):
        if part and _are_own(_columns(part)):
            return
    raise InputError(f"{name} exists, and holds no scores or alerts: choose another {option}")


def _are_own(columns: list[str]) -> bool:
    """With a column of someone's notes they are not."""
    return not columns or any(
        columns[:2] == schema.names[:2] and set(columns) <= set(schema.names)
        for schema in (SCORES_AND_CLASSES, ALERTS, DRIFT)
    )


def _columns(part: Part) -> list[str]:
    """By content, whatever the name says. An empty file has none."""
    if part.starts_with(b"PAR1"):
        with reported(part.name), part.open() as file:
            return pyarrow.parquet.read_schema(file).names
    with closing(chunks(part, _LONGEST_LINE)) as pieces:
        start, _ = next(pieces, (b"", 0))
    line = start.partition(b"\n")[0].decode().strip()
    if line.startswith("{"):
        return list(json.loads(line)) or [line]
    return re.split("[,\t]", line) if start else []
