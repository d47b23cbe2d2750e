"""Columns that grow a batch at a time, without a second copy of the table in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ids.flows.reading.cells import decode

_FEWEST_PENDING = 1 << 17


def narrowed(codes: np.ndarray, values: int) -> np.ndarray:
    """In the smallest signed type that can count `values`."""
    return codes.astype(np.min_scalar_type(-values - 1), copy=False)


class Numbers:
    def __init__(self, dtype: type) -> None:
        self.values: np.ndarray = np.empty(0, dtype)
        self.length = 0

    def extend(self, values: np.ndarray, expected: int) -> None:
        end = self.length + len(values)
        dtype = np.promote_types(self.values.dtype, values.dtype)
        if end > len(self.values) or dtype != self.values.dtype:
            # Room that is never written to takes no memory.
            larger = np.empty(max(end, expected) * 5 // 4, dtype)
            larger[: self.length] = self.values[: self.length]
            self.values = larger
        self.values[self.length : end] = values
        self.length = end

    def finished(self) -> np.ndarray:
        self.values.resize(self.length, refcheck=False)
        return self.values


@dataclass(frozen=True)
class Coded:
    """A text column as its distinct values, so that each is cleaned and checked once."""

    values: list[str]
    codes: np.ndarray  # [flows], into `values`

    def mapped(self, clean: Callable[[str], str]) -> "Coded":
        """Sorted, so that the codes do not depend on the order or spelling in the file."""
        cleaned = np.array([clean(value) for value in self.values], object)
        renumbered, values = pd.factorize(cleaned, sort=True)
        return Coded(values.tolist(), narrowed(renumbered, len(values))[self.codes])

    def first(self, value: str) -> int:
        return int((self.codes == self.values.index(value)).argmax())

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.values, dtype="str"))


class Words:
    def __init__(self) -> None:
        self.seen = pa.array([], pa.string())
        self.codes = Numbers(np.int8)
        self.pending: list[pa.Array] = []
        self.pending_length = self.expected = 0

    def extend(self, values: pa.Array, expected: int) -> None:
        self.pending.append(values)
        self.pending_length += len(values)
        self.expected = expected
        # Encoding hashes all that was seen again, so it waits for several times as much.
        if self.pending_length > max(_FEWEST_PENDING, 6 * len(self.seen)):
            self._encode()

    def _encode(self) -> None:
        encoded = pa.concat_arrays([self.seen, *self.pending]).dictionary_encode()
        codes = encoded.indices.to_numpy()[len(self.seen) :]
        self.codes.extend(narrowed(codes, len(encoded.dictionary)), self.expected)
        self.seen, self.pending, self.pending_length = encoded.dictionary, [], 0

    def finished(self) -> Coded:
        self._encode()
        values = [decode(value) for value in self.seen.cast(pa.binary()).to_pylist()]
        return Coded(values, self.codes.finished())
