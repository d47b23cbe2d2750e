"""The randomness of one view, drawn on the device that uses it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numba import njit
from numpy import uint64
from torch import Tensor

from ids import kernels
from ids.errors import InputError

_DRAWN_AHEAD = 2048


@dataclass(frozen=True)
class Noise:
    """The Gaussian that stands in for an edge's features."""

    mean: float = 0.0
    deviation: float = 1.0


PAPER_NOISE = Noise(0.5, 0.5)  # for the paper's features, whose rows have unit length


class Draws:
    def __init__(self, seed: int, device: torch.device, noise: Noise) -> None:
        self.device = device
        self._noise = noise
        self._first_seed = self._seed = seed

    @cached_property
    def generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(self._first_seed)

    def integers(self, high: int, size: int) -> Tensor:
        """`size` independent draws from 0 … high − 1."""
        if high < 1:
            raise InputError(f"cannot draw integers below {high}")
        if kernels.serve(self.device):
            return torch.from_numpy(_integers(self._next_seed(), high, size))
        return torch.randint(
            high, (size,), generator=self.generator, device=self.device, dtype=torch.int32
        )

    def shuffled(self, values: Tensor) -> Tensor:
        """The rows of `values`, in a random order."""
        if kernels.serve(self.device) and values.ndim == 1:
            return torch.from_numpy(_shuffled(self._next_seed(), values.numpy()))
        return values[self._permutation(len(values))]

    def subset(self, size: int, chosen: int) -> Tensor:
        """`chosen` distinct draws from 0 … size − 1."""
        if not 0 <= chosen <= size:
            raise InputError(f"cannot choose {chosen} among {size}")
        if kernels.serve(self.device):
            return torch.from_numpy(_subset(self._next_seed(), size, chosen))
        return self._permutation(size)[:chosen]

    def noise(self, rows: int, width: int) -> Tensor:
        """[rows, width] Gaussian features."""
        return self.noise_sums(torch.ones(rows, device=self.device), width)

    def noise_sums(self, counts: Tensor, width: int) -> Tensor:
        """Row i is the sum of counts[i] rows of noise, which is itself one Gaussian row."""
        normal = torch.randn(len(counts), width, generator=self.generator, device=self.device)
        rows = counts[:, None].float()
        return normal.mul_(rows.sqrt() * self._noise.deviation).add_(rows * self._noise.mean)

    def _permutation(self, size: int) -> Tensor:
        return torch.randperm(size, generator=self.generator, device=self.device, dtype=torch.int32)

    def _next_seed(self) -> int:
        self._seed = (self._seed * 6364136223846793005 + 1442695040888963407) % 2**63
        return self._seed


@njit(cache=True, inline="always")
def _below(seed: int, draw: int, high: int) -> np.uint64:
    """Draw number `draw` of a SplitMix64 stream, scaled to [0, high) for high < 2³²."""
    z = uint64(seed) + uint64(draw + 1) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    z ^= z >> uint64(31)
    low = (z & uint64(0xFFFFFFFF)) * uint64(high) >> uint64(32)
    return ((z >> uint64(32)) * uint64(high) + low) >> uint64(32)


@njit(cache=True)
def _integers(seed: int, high: int, size: int) -> np.ndarray:
    out = np.empty(size, np.int32)
    for i in range(size):
        out[i] = _below(seed, i, high)
    return out


@njit(cache=True)
def _places(seed: int, start: int, size: int) -> np.ndarray:
    """For the next i from `start` on, a draw from 0 … i. By itself, this loop is vectorised."""
    out = np.empty(min(_DRAWN_AHEAD, size - start), np.uint32)
    for offset in range(len(out)):
        out[offset] = _below(seed, start + offset, start + offset + 1)
    return out


@njit(cache=True)
def _shuffled(seed: int, values: np.ndarray) -> np.ndarray:
    """Fisher and Yates' shuffle, into a new array."""
    out = values.copy()
    for start in range(0, len(out), _DRAWN_AHEAD):
        for offset, j in enumerate(_places(seed, start, len(out))):
            i = uint64(start + offset)
            out[i], out[j] = out[j], out[i]
    return out


@njit(cache=True)
def _subset(seed: int, size: int, chosen: int) -> np.ndarray:
    """Floyd's sample of `chosen` among `size`, ascending so that their rows are read in order."""
    taken = np.zeros(size, np.uint8)
    for start in range(size - chosen, size, _DRAWN_AHEAD):
        for offset, j in enumerate(_places(seed, start, size)):
            taken[uint64(start + offset)] = taken[j]
            taken[j] = 1
    out = np.empty(chosen + 1, np.int32)
    found = uint64(0)
    for i in range(size):
        out[found] = i  # without a branch, which would be mispredicted
        found += taken[i]
    return out[:chosen]
