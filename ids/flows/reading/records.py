"""Flows whose cells have types already: Parquet and DataFrames."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ids.flows.options import ReadOptions
from ids.flows.reading.cells import HEAD_ROWS, Block, decode
from ids.flows.reading.delimited import Jobs, single_array
from ids.flows.reading.parts import Part, reported
from ids.flows.reading.plan import Plan

BLOCK_ROWS = 1 << 16


def flattened(table: pa.Table) -> pa.Table:
    """With the fields of nested records as columns, named like `source.ip`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def cells(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """As one array, with lists written out as text."""
    if pa.types.is_nested(column.type):
        return pa.array([str(cell) for cell in column.to_pylist()], pa.string())
    return single_array(column) if isinstance(column, pa.ChunkedArray) else column


def _as_text(columns: Iterable[list[Any]]) -> list[list[str]]:
    """Rows of text, in which a duration is in seconds."""

    def text(cell: Any) -> str:
        if isinstance(cell, timedelta):
            return str(cell.total_seconds())
        return "" if cell is pd.NaT else str(cell)

    return [list(map(text, row)) for row in zip(*columns, strict=True)]


class ParquetFile:
    first_row = 1
    typed = True

    def __init__(self, part: Part, options: ReadOptions) -> None:
        self.part, self.decimal_comma = part, options.decimal == "comma"
        self.name, self.size = part.name, part.size
        with reported(part.name), part.open() as file:
            self.schema = pyarrow.parquet.ParquetFile(file).schema_arrow
        self.fields = flattened(self.schema.empty_table()).column_names
        self.header = [field.strip() for field in self.fields]

    def head(self) -> list[list[str]]:
        with reported(self.name), self.part.open() as file:
            first = next(pyarrow.parquet.ParquetFile(file).iter_batches(HEAD_ROWS), None)
            return (
                _as_text(c.to_pylist() for c in flattened(pa.table(first)).columns) if first else []
            )

    def blocks(self, plan: Plan) -> Jobs:
        fields = {at: self.fields[at] for at in plan.used}
        wanted = [*fields.values()] if self.fields == self.schema.names else None
        with reported(self.name), self.part.open() as file:
            parquet, rows = pyarrow.parquet.ParquetFile(file, pre_buffer=False), 0
            for batch in parquet.iter_batches(BLOCK_ROWS, columns=wanted):
                rows += len(batch)
                table = flattened(pa.table(batch))
                columns = {at: cells(table[field]) for at, field in fields.items()}
                job = partial(Block, columns, len(batch), decimal_comma=self.decimal_comma)
                yield job, self.size * rows // parquet.metadata.num_rows


def frame_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The columns, with the fields of dictionaries and an index of times or addresses."""
    columns = []
    for name, column in frame.items():
        first = column.dropna().head(1).tolist() if column.dtype == object else []
        if first and isinstance(first[0], dict):
            fields = pd.json_normalize([cell if isinstance(cell, dict) else {} for cell in column])
            columns += [(f"{name}.{field}", values) for field, values in fields.items()]
        elif first and isinstance(first[0], bytes):
            columns.append((str(name), column.map(decode, na_action="ignore")))
        else:
            columns.append((str(name).strip(), column))
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name = level.name or ("timestamp" if isinstance(level, pd.DatetimeIndex) else None)
        if name and name not in frame.columns and not pd.api.types.is_numeric_dtype(level):
            columns.append((str(name), level.to_series()))
    return columns


class Frame:
    name = "the DataFrame"
    first_row = 0  # as `iloc` counts
    typed = True

    def __init__(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        self.length, self.decimal_comma = len(frame), options.decimal == "comma"
        self.size = int(frame.memory_usage().sum())
        named = frame_columns(frame)
        self.header, self.columns = [name for name, _ in named], [column for _, column in named]

    def head(self) -> list[list[str]]:
        return _as_text(column.head(HEAD_ROWS).tolist() for column in self.columns)

    def blocks(self, plan: Plan) -> Jobs:
        for start in range(0, self.length, BLOCK_ROWS):
            end = min(start + BLOCK_ROWS, self.length)
            columns = {at: _arrow(self.columns[at].iloc[start:end]) for at in plan.used}
            job = partial(Block, columns, end - start, decimal_comma=self.decimal_comma)
            yield job, self.size * end // self.length


def _arrow(column: pd.Series) -> pa.Array:
    coded = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype != "str"
    if coded or isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if column.dtype == object:
        column = column.infer_objects()
    # What is left may mix numbers and text.
    if column.dtype == object or isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        column = column.astype("str")
    return cells(pa.array(column, from_pandas=True))
