"""Encoding a large table on every core. NumPy lets go of the interpreter while it works."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ids.flows.encode import BLOCK_ROWS
from ids.flows.table import FlowTable


def in_blocks(transform: Callable[[FlowTable], np.ndarray], table: FlowTable) -> np.ndarray:
    """`transform(table)`, if it makes each flow's row from that flow's features alone."""

    def block(start: int) -> np.ndarray:
        span = slice(start, start + BLOCK_ROWS)
        return transform(replace(table, features={k: c[span] for k, c in table.features.items()}))

    def fill(start: int) -> None:
        matrix[start : start + BLOCK_ROWS] = block(start)

    first = block(0)
    matrix = np.empty((len(table), first.shape[1]), first.dtype)
    matrix[:BLOCK_ROWS] = first
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, range(BLOCK_ROWS, len(table), BLOCK_ROWS)))
    return matrix
