"""The files behind a path, folder, glob, zip or URL."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from glob import has_magic
from pathlib import Path, PurePosixPath
from typing import IO, Any

import fsspec
import pyarrow as pa

from ids.errors import InputError, NoSuchFile
from ids.flows.reading import limits
from ids.flows.text import encodable, printable
from ids.urls import BUCKET_SCHEMES, clean_url, is_url, open_bucket

_ENDINGS = re.compile(
    r"(\.(csv|tsv|txt|log|labeled|binetflow|json|jsonl|ndjson|parquet|pq|gz|bz2|xz|zst|zip))+$",
    re.IGNORECASE,
)
# What lies beside the flows in a download.
_COMPANION = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/|_SUCCESS$|_(common_)?metadata$)"
    r"|(^|/)(readme|licen[sc]e|bagit|bag-info|(tag)?manifest(-md5|-sha\d+)?)(\.txt)?$"
    r"|(nb15|netflow(_v\d)?)_(features|list_events|gt)\.csv$"
    r"|\.(md|pdf|html?|docx?|png|jpg|ini|db|md5|sha\d+|crc|pcap|pcapng)$",
    re.IGNORECASE,
)
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": partial(pa.CompressedInputStream, compression="gzip"),
    b"BZh": partial(pa.CompressedInputStream, compression="bz2"),
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    b"\xfd7zXZ\x00": lzma.LZMAFile,
}
_DAMAGE = (
    *(OSError, EOFError, UnicodeError, NotImplementedError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException),
)


@dataclass(frozen=True)
class Part:
    name: str  # for messages, so without credentials
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    def starts_with(self, magic: bytes) -> bool:
        with reported(self.name), self.open() as file:
            return file.read(len(magic)) == magic


@dataclass(frozen=True)
class Source:
    name: str
    files: list[Part]
    passed_over: list[str]


@contextmanager
def reported(name: str) -> Iterator[None]:
    """Turns a library's complaint about a file into one line."""
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:300]
        raise InputError(f"cannot read {name}: {printable(cause)}") from error


def locate(data: str | Path | IO[bytes]) -> Source:
    if not isinstance(data, str | os.PathLike):
        name = str(getattr(data, "name", "stream")).strip("<>")
        with reported(name):
            content = data.read()  # a pipe can be read only once
        return Source(
            stem(name) or name, [Part(name, len(content), partial(io.BytesIO, content))], []
        )
    shown = clean_url(str(data))
    if not shown.strip():
        raise InputError("the path of the flows is empty")
    with reported(shown):
        system, path = _file_system(str(data))
        found, passed_over = ([path], []) if system.isfile(path) else _listing(system, path, shown)
        names = [shown] if found == [path] else [clean_url(file) for file in found]
        files = [
            Part(name, system.size(file) or 0, partial(system.open, file, "rb"))
            for name, file in zip(names, found, strict=True)
        ]
    name = _short_name(clean_url(path), literal=found == [path])
    return Source(encodable(name), files, passed_over)


def _file_system(location: str) -> tuple[Any, str]:
    if not is_url(location):
        return fsspec.filesystem("file"), Path(location).expanduser().resolve().as_posix()
    if location.startswith(BUCKET_SCHEMES):  # pyarrow has these without more packages
        from fsspec.implementations.arrow import ArrowFSWrapper

        system, path = open_bucket(location)
        return ArrowFSWrapper(system, skip_instance_cache=True), path
    return fsspec.url_to_fs(location)


def _listing(system: Any, path: str, shown: str) -> tuple[list[str], list[str]]:
    if system.isdir(path):
        root, found = path, system.find(path)
    elif has_magic(clean_url(path)):
        root = re.split(r"[*?[]", path)[0].rpartition("/")[0]
        found = [file for match in system.glob(path) for file in system.find(match)]
    else:
        raise NoSuchFile(f"{shown}: no such file or folder")
    by_name = {file.removeprefix(root).lstrip("/"): file for file in found}
    kept, passed_over = _flow_files(list(by_name), shown)
    return [by_name[name] for name in kept], passed_over


def _flow_files(names: list[str], container: str) -> tuple[list[str], list[str]]:
    """The names of the parts, with `day2` before `day10`, and those of the other files."""
    names = sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))
    kept = [name for name in names if not _COMPANION.search(name)]
    if not kept:
        raise InputError(f"{container}: found no flow files")
    return kept, [clean_url(name) for name in names if _COMPANION.search(name)]


def stem(path: str) -> str:
    """A file's name without its folder, and without the endings of its container."""
    return _ENDINGS.sub("", PurePosixPath(path).name)


def _short_name(path: str, *, literal: bool) -> str:
    for step in reversed(PurePosixPath(path).parts):
        name = stem(step)
        if not literal:
            name = re.sub(r"\[.*?\]|[*?]", "", name).strip("-_. ")
        if name:
            return name
    return "flows"


def unzipped(file: Part) -> tuple[list[Part], list[str]]:
    """The parts in a zip and the names of its other files; any other file is its only part."""
    if not file.starts_with(b"PK\x03\x04"):
        return [file], []
    with reported(file.name), file.open() as packed, zipfile.ZipFile(packed) as archive:
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{file.name} is a spreadsheet workbook: save it as CSV")
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError(f"{file.name} is protected by a password: unpack it first")
    _check_unpacked(file, sum(member.file_size for member in members.values()), file.size)

    @contextmanager
    def open_member(name: str) -> Iterator[IO[bytes]]:
        with file.open() as packed, zipfile.ZipFile(packed) as archive, archive.open(name) as part:
            yield part

    kept, passed_over = _flow_files(list(members), file.name)
    parts = [
        Part(f"{file.name}/{printable(name)}", members[name].file_size, partial(open_member, name))
        for name in kept
    ]
    return parts, passed_over


def chunks(part: Part, size: int, encoding: str = "") -> Generator[tuple[bytes, int], None, None]:
    """A part's unpacked bytes, each piece with how many of its stored bytes are done."""
    with reported(part.name), part.open() as stored:
        magic = stored.read(6)
        stored.seek(0)
        unpack = next((how for start, how in _UNPACKERS.items() if magic.startswith(start)), None)
        stream = unpack(stored) if unpack else stored
        if encoding:
            stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        unpacked = 0
        while chunk := stream.read(size):
            unpacked += len(chunk)
            _check_unpacked(part, unpacked, stored.tell())
            yield chunk, stored.tell()


def _check_unpacked(part: Part, unpacked: int, packed: int) -> None:
    if unpacked > max(limits.UNPACKED_ALLOWANCE, limits.UNPACKED_RATIO * packed):
        raise InputError(
            f"{part.name} unpacks to more than {limits.UNPACKED_RATIO} times its size, which flow "
            "files do not: unpack it yourself if you trust it"
        )
