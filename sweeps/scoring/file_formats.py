"""Tables as CSV, JSON lines or Parquet, and compressed, as a file's name asks."""

import bz2
import gzip
import json
import lzma
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ids.errors import InputError

Write = Callable[[pa.Table], None]

_BLOCK_ROWS = 1 << 16
_MOST_THREADS = 8
_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
# At quick levels: the usual ones take several times as long as the scoring.
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 1, file),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
    ".zst": lambda file: pa.CompressedOutputStream(file, "zstd"),
}
# Programs would take such a file for what its name says.
_NOT_WRITTEN = {
    *(".xlsx", ".xls", ".ods", ".xml", ".html", ".yaml", ".yml", ".pdf"),
    *(".feather", ".arrow", ".orc", ".avro", ".h5", ".hdf5", ".pkl", ".pickle", ".npy", ".npz"),
    *(".db", ".sqlite", ".duckdb", ".zip", ".tar", ".tgz", ".7z", ".rar"),
    *(".gzip", ".zstd", ".lz4", ".br", ".snappy"),
}
_DELIMITERS = {"csv": ",", "tsv": "\t"}


@dataclass(frozen=True)
class FileFormat:
    name: str
    compression: str = ""  # its extension

    @classmethod
    def of(cls, file: str, default: str) -> "FileFormat":
        """What the name of `file` asks for. One such as `scores.monday` gets the `default`."""
        path = PurePosixPath(file.lower())
        compression = path.suffix if path.suffix in _COMPRESSORS else ""
        ending = PurePosixPath(path.name.removesuffix(compression)).suffix
        form = _FORMATS.get(ending, default)
        if ending in {*_NOT_WRITTEN, *_COMPRESSORS} or (form == "parquet" and compression):
            raise InputError(
                f"cannot write {ending}{compression} files: end {file} in .parquet, or in .csv, "
                ".tsv or .jsonl, which .gz, .bz2, .xz or .zst may follow"
            )
        return cls(form, compression)

    @contextmanager
    def writer(self, file: IO[bytes], schema: pa.Schema) -> Iterator[Write]:
        """Yields a function that appends a table to `file`."""
        with ExitStack() as stack:
            if self.name == "parquet":
                yield stack.enter_context(pyarrow.parquet.ParquetWriter(file, schema)).write_table
                return
            if self.compression:
                file = stack.enter_context(_COMPRESSORS[self.compression](file))
            lines: Callable[[pa.RecordBatch], pa.Buffer] = _json_lines
            if delimiter := _DELIMITERS.get(self.name):
                file.write(f"{delimiter.join(schema.names)}\n".encode())
                lines = partial(_delimited_lines, delimiter=delimiter)
            yield partial(_write_lines, file, lines)


def _write_lines(
    file: IO[bytes], lines: Callable[[pa.RecordBatch], pa.Buffer], table: pa.Table
) -> None:
    """Turning numbers into text is the slow part, so a few blocks are made ahead."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    ahead: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in filter(len, table.to_batches(_BLOCK_ROWS)):
            ahead.append(pool.submit(lines, block))
            if len(ahead) > threads:
                file.write(ahead.popleft().result())
        for text in ahead:
            file.write(text.result())


def _delimited_lines(block: pa.RecordBatch, delimiter: str) -> pa.Buffer:
    columns = [_spreadsheet_cells(column) for column in block.columns]
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, batch_size=8192)
    pyarrow.csv.write_csv(pa.record_batch(columns, block.schema.names), sink, options)
    return sink.getvalue()


def _spreadsheet_cells(column: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if pa.types.is_timestamp(column.type):
        return _iso_times(column)
    if not pa.types.is_string(column.type):
        return column if pa.types.is_primitive(column.type) else _json_values(column)
    risky = pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), pa.array([*"=+-@\t\r"]))
    if not pc.any(risky).as_py():
        return column
    formula = pc.and_not(risky, pc.match_substring_regex(column, r"^-\d+$"))
    return pc.if_else(formula, _joined("'", column), column)


def _json_lines(block: pa.RecordBatch) -> pa.Buffer:
    """A field without a value is left out. The first always has one."""
    fields = [
        _joined(f'{"," if at else "{"}"{name}":', _json_values(column)).fill_null("")
        for at, (name, column) in enumerate(zip(block.schema.names, block.columns, strict=True))
        if column.null_count < len(column)
    ]
    lines = _joined(*fields, "}\n")
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _json_values(column: pa.Array) -> pa.Array:
    if isinstance(column.type, pa.JsonType):
        return column.storage
    if pa.types.is_timestamp(column.type):
        return _joined('"', _iso_times(column), '"')
    if pa.types.is_primitive(column.type):
        return column.cast(pa.string())
    if pa.types.is_string(column.type) and not _needs_escapes(column):
        return _joined('"', column, '"')
    if pa.types.is_string(column.type):
        distinct = column.dictionary_encode()
        return _dumped(distinct.dictionary).take(distinct.indices)
    return _dumped(column)


def _needs_escapes(text: pa.Array) -> bool:
    _, offsets, content = text.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    letters = np.frombuffer(content, np.uint8)[first:last]
    return bool(((letters < ord(" ")) | (letters == ord('"')) | (letters == ord("\\"))).any())


def _dumped(column: pa.Array) -> pa.Array:
    dump = json.JSONEncoder(separators=(",", ":")).encode
    return pa.array([None if v is None else dump(v) for v in column.to_pylist()], pa.string())


def _iso_times(column: pa.Array) -> pa.Array:
    """Such as 2024-01-31T13:00:00.000000Z. A cast is much faster than `strftime`."""
    plain = column.cast(pa.timestamp("us")).cast(pa.string())
    return _joined(pc.binary_replace_slice(plain, 10, 11, "T"), "Z")


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
