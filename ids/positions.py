"""Each flow's row as pandas indexes it, so that scores line up with a user's own DataFrame.

pandas keeps a row of empty cells, which is no flow, and drops a blank line, which has a number.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from ids.flows.read import Data
from ids.flows.reading.cells import Opened
from ids.flows.reading.delimited import BLOCK_BYTES, DelimitedFile, line_blocks
from ids.flows.reading.json_records import JsonFile
from ids.flows.reading.opening import open_all
from ids.flows.reading.parts import Source, locate, reported
from ids.flows.reading.records import ParquetFile
from ids.flows.table import FlowTable
from ids.urls import hiding_credentials


def with_index(table: FlowTable, data: Data, sampled: bool = False) -> FlowTable:
    """Returns the table that was just read from `data`, with its `places.index`."""
    assert table.places is not None
    if isinstance(data, pd.DataFrame):
        index = data.index[table.places.rows]
    elif len(table) and isinstance(data, str | Path):
        with hiding_credentials(data):
            index = _index_in(locate(data), table, gaps=sampled or table.reading.rows_skipped > 0)
    else:
        return table
    return replace(table, places=replace(table.places, index=index))


def row_index(table: FlowTable) -> pd.Index:
    """Returns the flows' index if the table has one, and otherwise counts from 0."""
    if table.places is None or table.places.index is None:
        return pd.RangeIndex(len(table))
    return table.places.index


def _index_in(source: Source, table: FlowTable, gaps: bool) -> pd.Index:
    positions: pd.Index = pd.RangeIndex(len(table))
    if not gaps and not source.files[0].starts_with(b"PAR1"):
        return positions
    files = [f for f in open_all(source, table.options)[0] if f.name in table.reading.files]
    if gaps:
        positions = pd.Index(_in_files(table, files), np.int64)
    stored = _stored_index(files)
    return positions if stored is None else stored[positions]


def _stored_index(files: list[Opened]) -> pd.Index | None:
    """The index that `pandas.read_parquet` restores, if it could read these files as one."""
    tables = []
    for file in files:
        if not isinstance(file, ParquetFile):
            return None
        with reported(file.name), file.part.open() as stored:
            table = pyarrow.parquet.ParquetFile(stored).read([], use_pandas_metadata=True)
        # A range is stored in no column, and a table without any loses its length when joined.
        tables.append(table.append_column("", pyarrow.nulls(len(table))))
    if any(table.schema != tables[0].schema for table in tables):
        return None
    return pyarrow.concat_tables(tables).to_pandas().index


def _in_files(table: FlowTable, files: list[Opened]) -> np.ndarray:
    """The rows of each part follow those of the part before."""
    assert table.places is not None
    positions, before = [], 0
    for file in files:
        rows = table.places.rows[table.places.files == file.name].astype(np.int64) - file.first_row
        counted = _counted(file, rows)
        positions.append(before + np.cumsum(counted)[rows] - 1)
        before += int(counted.sum())
    return np.concatenate(positions)


def _counted(file: Opened, rows: np.ndarray) -> np.ndarray:
    """[lines or records below the header], bool: whether pandas makes a row of each."""
    if isinstance(file, ParquetFile):
        with reported(file.name), file.part.open() as stored:
            return np.ones(pyarrow.parquet.read_metadata(stored).num_rows, bool)
    if not (isinstance(file, DelimitedFile) or (isinstance(file, JsonFile) and file.one_a_line)):
        return np.ones(rows.max(initial=-1) + 1, bool)
    # Only Zeek's logs are opened with `comment="#"`.
    comment = (b"#",) if isinstance(file, DelimitedFile) and file.is_zeek else ()
    blocks = line_blocks(file.part, BLOCK_BYTES, file.options.encoding)
    lines = (line for text, _ in blocks for line in text.splitlines())
    tabs = isinstance(file, DelimitedFile) and file.layout.delimiter == "\t"
    blank = b" " if tabs else b" \t"
    counted = (bool(line.strip(blank)) and not line.startswith(comment) for line in lines)
    return np.fromiter(counted, bool)[file.first_row - 1 :]
