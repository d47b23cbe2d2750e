"""The randomness of one view, drawn on the device that uses it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ids.contrastive import kernels


@dataclass(frozen=True)
class Noise:
    """The Gaussian that stands in for an edge's features."""

    mean: float = 0.0
    deviation: float = 1.0


PAPER_NOISE = Noise(0.5, 0.5)  # for the paper's features, whose rows have unit length


class Draws:
    def __init__(self, seed: int, device: torch.device, noise: Noise) -> None:
        self.device = device
        self.generator = torch.Generator(device).manual_seed(seed)
        self._noise = noise
        self._seed = seed

    def integers(self, high: int, size: int) -> Tensor:
        """`size` independent draws from 0 … high − 1."""
        if self.device.type == "cpu":
            return torch.from_numpy(kernels.integers(self._next_seed(), high, size))
        return torch.randint(
            high, (size,), generator=self.generator, device=self.device, dtype=torch.int32
        )

    def shuffled(self, values: Tensor) -> Tensor:
        """The rows of `values`, in a random order."""
        if self.device.type == "cpu" and values.ndim == 1:
            return torch.from_numpy(kernels.shuffled(self._next_seed(), values.numpy()))
        return values[self._permutation(len(values))]

    def subset(self, size: int, chosen: int) -> Tensor:
        """`chosen` distinct draws from 0 … size − 1."""
        if self.device.type == "cpu":
            return torch.from_numpy(kernels.subset(self._next_seed(), size, chosen))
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
