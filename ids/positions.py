"""Each flow's row as pandas numbers them, so that scores line up with a user's own DataFrame.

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
from ids.flows.reading.parts import locate, reported
from ids.flows.reading.records import ParquetFile
from ids.flows.table import FlowTable
from ids.urls import hiding_credentials


def with_positions(table: FlowTable, data: Data, sampled: bool = False) -> FlowTable:
    """Returns the table that was just read from `data`, with its `places.positions`."""
    assert table.places is not None
    if isinstance(data, pd.DataFrame):
        positions = table.places.rows
    elif (sampled or table.reading.rows_skipped) and isinstance(data, str | Path):
        with hiding_credentials(data):
            positions = _in_files(table, open_all(locate(data), table.options)[0])
    else:
        positions = np.arange(len(table), dtype=np.min_scalar_type(len(table)))
    return replace(table, places=replace(table.places, positions=positions))


def row_index(table: FlowTable) -> pd.Index:
    """Returns the flows' positions if the table has them, and otherwise counts from 0."""
    counting = pd.RangeIndex(len(table))
    if table.places is None or table.places.positions is None:
        return counting
    positions = pd.Index(table.places.positions, np.int64)
    return counting if positions.equals(counting) else positions


def _in_files(table: FlowTable, files: list[Opened]) -> np.ndarray:
    """The rows of each part follow those of the part before."""
    assert table.places is not None
    positions, before = [], 0
    for file in (file for file in files if file.name in table.reading.files):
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
