"""Flows whose cells have types already: JSON lines, Parquet and DataFrames."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from ids.errors import InputError
from ids.flows.formats import FORMATS
from ids.flows.options import ReadOptions
from ids.flows.reading import delimited
from ids.flows.reading.cells import HEAD_ROWS, Block, RowError, decode
from ids.flows.reading.parts import Part, reported
from ids.flows.reading.plan import Plan

BLOCK_ROWS = 1 << 16

Jobs = Iterator[tuple[Callable[[], Block], int]]


def _as_text(records: list[dict[str, Any]], fields: list[str]) -> list[list[str]]:
    return [[str(record.get(field)) for field in fields] for record in records]


def _records(lines: list[bytes]) -> list[dict[str, Any]]:
    records = []
    for row, line in enumerate(lines):
        try:
            record = json.loads(decode(line).strip() or "{}")
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise RowError(
                row, "is not one whole JSON record: write one a line, with no [ ] around"
            )
        records.append(record)
    return records


class JsonFile:
    first_row = 1

    def __init__(self, part: Part, lines: list[bytes], options: ReadOptions) -> None:
        self.part, self.options = part, options
        self.name, self.size = part.name, part.size
        try:
            self.records = _records(lines[:HEAD_ROWS])
        except RowError as error:
            raise InputError(f"{part.name}, row {error.row + 1}: {error.problem}") from None
        fields = [field for record in self.records for field in record]
        for form in FORMATS.values():
            # Zeek's other logs have one or two of conn.log's fields.
            if len(set(fields) & set(form.omitted_when_unset)) > 2:
                fields += form.omitted_when_unset
        self.header = list(dict.fromkeys(fields))

    def head(self) -> list[list[str]]:
        return _as_text(self.records, self.header)

    def blocks(self, plan: Plan) -> Jobs:
        size, encoding = delimited.BLOCK_BYTES, self.options.encoding
        for text, done in delimited.line_blocks(self.part, size, encoding):
            yield partial(self._parse, text, plan), done

    def _parse(self, text: bytes, plan: Plan) -> Block:
        fields = {at: self.header[at] for at in plan.used}
        lines = text.count(b"\n") + (not text.endswith(b"\n"))
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        try:
            table = pyarrow.json.read_json(pa.py_buffer(text), whole)
        except pa.ArrowInvalid:
            table = None
        if table is None or len(table) != lines:
            # A field changes its type, a line is blank, or a record is broken.
            records = _records(text.splitlines())
            texts = {at: pa.array([str(r.get(f)) for r in records]) for at, f in fields.items()}
            return Block(texts, len(records))
        columns = {
            at: delimited.single_array(table[field])
            if field in table.column_names
            else pa.nulls(lines, pa.float64())
            for at, field in fields.items()
        }
        return Block(columns, lines)


class ParquetFile:
    first_row = 1

    def __init__(self, part: Part, options: ReadOptions) -> None:
        self.part, self.decimal_comma = part, options.decimal == "comma"
        self.name, self.size = part.name, part.size
        with reported(part.name), part.open() as file:
            self.fields = pyarrow.parquet.ParquetFile(file).schema_arrow.names
        self.header = [field.strip() for field in self.fields]

    def head(self) -> list[list[str]]:
        with reported(self.name), self.part.open() as file:
            first = next(pyarrow.parquet.ParquetFile(file).iter_batches(HEAD_ROWS), None)
        return _as_text(first.to_pylist() if first else [], self.fields)

    def blocks(self, plan: Plan) -> Jobs:
        fields = {at: self.fields[at] for at in plan.used}
        with reported(self.name), self.part.open() as file:
            parquet, rows = pyarrow.parquet.ParquetFile(file, pre_buffer=False), 0
            for batch in parquet.iter_batches(BLOCK_ROWS, columns=list(fields.values())):
                rows += len(batch)
                columns = {at: batch[field] for at, field in fields.items()}
                job = partial(Block, columns, len(batch), decimal_comma=self.decimal_comma)
                yield job, self.size * rows // parquet.metadata.num_rows


class Frame:
    name = "the DataFrame"
    first_row = 0  # as `iloc` counts

    def __init__(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        self.frame, self.decimal_comma = frame, options.decimal == "comma"
        self.size = int(frame.memory_usage().sum())
        self.header = [str(column).strip() for column in frame.columns]

    def head(self) -> list[list[str]]:
        return [list(map(str, row)) for row in self.frame.head(HEAD_ROWS).to_numpy(object)]

    def blocks(self, plan: Plan) -> Jobs:
        whole = {at: self.frame.iloc[:, at] for at in plan.used}
        for start in range(0, len(self.frame), BLOCK_ROWS):
            end = min(start + BLOCK_ROWS, len(self.frame))
            columns = {at: _arrow(column.iloc[start:end]) for at, column in whole.items()}
            job = partial(Block, columns, end - start, decimal_comma=self.decimal_comma)
            yield job, self.size * end // len(self.frame)


def _arrow(column: pd.Series) -> pa.Array:
    # An object column may mix numbers and text.
    array = pa.array(column.astype("str") if column.dtype == object else column, from_pandas=True)
    return delimited.single_array(array) if isinstance(array, pa.ChunkedArray) else array
