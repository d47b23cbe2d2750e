"""Flow features as a matrix. Everything is fitted on training flows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ids.errors import InputError
from ids.flows.table import Column, FlowTable
from ids.storage import Stored

# standard: categories become their rarity. one-hot: the commonest get a column each.
# paper: categories become their attack rate in training, and rows get unit length.
ENCODINGS = ("standard", "one-hot", "paper")
CLIP = 5.0  # deviations; some NetFlow counters overflow to 1e27
ONE_HOT_VALUES = 8
# A block stays in the processor's cache. With a power of two, its columns would evict each other.
BLOCK_ROWS = 30_000


@dataclass(frozen=True)
class Lookup:
    values: pd.Index
    outputs: np.ndarray  # [len(values) + 1, width]; the last row is for values never seen

    def __call__(self, column: Column) -> np.ndarray:
        if isinstance(column, pd.Categorical):
            found = np.append(self.values.get_indexer(column.categories), -1)[column.codes]
        else:
            found = self.values.get_indexer(pd.Index(column, copy=False))
        return self.outputs.take(found, axis=0).T


@dataclass(frozen=True)
class FeatureEncoder:
    encoding: str
    columns: tuple[str, ...]
    lookups: dict[str, Lookup]
    mean: np.ndarray  # [width]
    deviation: np.ndarray  # [width]

    @classmethod
    def fit(
        cls, table: FlowTable, rows: np.ndarray, encoding: str = "standard"
    ) -> "FeatureEncoder":
        """Fits on the training `rows`. Only the `paper` encoding reads their labels."""
        attack = None
        if encoding == "paper":
            rows = rows[table.require_labels().known[rows]]
            attack = table.require_labels().attack[rows]
        lookups = {
            name: _fit_lookup(column[rows], encoding, attack)
            for name, column in table.features.items()
            if name in table.categorical
        }
        width = len(table.features) + sum(
            lookup.outputs.shape[1] - 1 for lookup in lookups.values()
        )
        ones = np.ones(width, np.float32)
        unscaled = cls(encoding, tuple(table.features), lookups, 0 * ones, ones)
        if encoding == "paper":
            return unscaled
        mean, deviation = _moments(unscaled._blocks(table, rows), width)
        return replace(unscaled, mean=mean, deviation=deviation)

    @property
    def width(self) -> int:
        return len(self.mean)

    def transform(self, table: FlowTable, rows: np.ndarray | None = None) -> np.ndarray:
        """[len(rows), width] finite float32; all flows if `rows` is None."""
        if missing := [name for name in self.columns if name not in table.features]:
            raise InputError(
                f"{table.name} lacks {len(missing)} of the {len(self.columns)} columns that the "
                f"model was trained on: {', '.join(missing[:5])}{', …' * (len(missing) > 5)}"
            )
        matrix = np.empty((len(table) if rows is None else len(rows), self.width), np.float32)
        for index, block in enumerate(self._blocks(table, rows)):
            if self.encoding == "paper":
                block = np.nan_to_num(block.astype(np.float64), posinf=0, neginf=0)
                block /= np.maximum(np.linalg.norm(block, axis=0), np.finfo(np.float64).tiny)
            else:
                block -= self.mean[:, None]
                block /= self.deviation[:, None]
                np.clip(block, -CLIP, CLIP, out=block)
            matrix[index * BLOCK_ROWS : (index + 1) * BLOCK_ROWS] = block.T
        return matrix

    def _blocks(self, table: FlowTable, rows: np.ndarray | None) -> Iterator[np.ndarray]:
        """Features before scaling, [width, at most BLOCK_ROWS] at a time."""
        for start in range(0, len(table) if rows is None else len(rows), BLOCK_ROWS):
            span = slice(start, start + BLOCK_ROWS)
            index = span if rows is None else rows[span]
            yield np.vstack([self._encode(c, table.features[c][index]) for c in self.columns])

    def _encode(self, name: str, column: Column) -> np.ndarray:
        if name in self.lookups:
            return self.lookups[name](column)
        values = np.where(np.isnan(column), np.float32(0), column)
        return values if self.encoding == "paper" else np.copysign(np.log1p(np.abs(values)), values)

    def stored(self) -> Stored:
        values = {name: lookup.values.tolist() for name, lookup in self.lookups.items()}
        outputs = {f"lookup/{name}": lookup.outputs for name, lookup in self.lookups.items()}
        return Stored(
            {"encoding": self.encoding, "columns": list(self.columns), "values": values},
            {"mean": self.mean, "deviation": self.deviation} | outputs,
        )

    @classmethod
    def restore(cls, stored: Stored) -> "FeatureEncoder":
        meta, arrays = stored.meta, stored.arrays
        lookups = {
            name: Lookup(pd.Index(values), arrays[f"lookup/{name}"])
            for name, values in meta["values"].items()
        }
        columns = tuple(meta["columns"])
        return cls(meta["encoding"], columns, lookups, arrays["mean"], arrays["deviation"])


def _fit_lookup(column: Column, encoding: str, attack: np.ndarray | None) -> Lookup:
    codes, values = pd.factorize(column)
    codes[codes < 0] = len(values)  # a missing value counts as one never seen
    counts = np.bincount(codes, minlength=len(values) + 1)
    if attack is not None:
        # The smoothing of category_encoders.TargetEncoder, which the authors call.
        trust = 1 / (1 + np.exp((20 - counts) / 10))
        rate = np.bincount(codes, attack, len(counts)) / np.maximum(counts, 1)
        outputs = np.where(counts > 0, trust * rate + (1 - trust) * attack.mean(), attack.mean())
    elif encoding == "one-hot":
        commonest = np.argsort(-counts[:-1], kind="stable")[:ONE_HOT_VALUES]
        own_column = np.arange(len(counts))[:, None] == commonest
        outputs = np.column_stack([own_column, ~own_column.any(axis=1)])
    else:
        outputs = -np.log((counts + 1) / (len(codes) + 1))
    return Lookup(pd.Index(np.asarray(values)), outputs.astype(np.float32).reshape(len(counts), -1))


def _moments(blocks: Iterator[np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean and deviation of the finite values in each row. A constant row gets deviation 1."""
    count, total, squares = np.zeros((3, width))
    for block in blocks:
        finite = np.isfinite(block)
        values = np.where(finite, block, 0).astype(np.float64)
        count += finite.sum(axis=1)
        total += values.sum(axis=1)
        squares += np.einsum("ij,ij->i", values, values)
    mean = total / np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    return mean.astype(np.float32), np.where(deviation > 1e-5, deviation, 1).astype(np.float32)
