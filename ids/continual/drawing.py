"""Replaying a condensed buffer: each epoch draws flows and contexts that none before has seen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ids.continual.condensed import Clusters
from ids.continual.fast import FastFNGNN
from ids.continual.graph import Device, Stars

FLOWS_AN_EPOCH = 512
# A flow's noise is from 0 to this many times its cluster's spread: most real flows lie near the
# centre, and a few far out.
MOST_NOISE = 1.4


class Draws:
    """Flows around the clusters' centres. `teacher` is the network before it learns anything new.

    A cluster is only a ball, and may reach across the boundary between the labels. The teacher
    knows where that runs, so a drawn flow counts only if the teacher gives it its cluster's label.
    """

    def __init__(
        self, past: Sequence[Clusters], teacher: FastFNGNN, seed: int, device: Device
    ) -> None:
        def of_all(name: str) -> Tensor:
            rows = np.concatenate([getattr(clusters, name) for clusters in past])
            return torch.tensor(rows, dtype=torch.float32, device=device)

        self.centres, self.noise = of_all("centres"), MOST_NOISE * of_all("spread")[:, :, None]
        self.attack, self.alone = of_all("attack"), of_all("alone")
        self.degree = of_all("degree").expm1().clamp(min=1)
        # Tasks weigh the same. Within one, the root keeps rare traffic from being drowned.
        roots = [np.sqrt(clusters.flows, dtype=np.float64) for clusters in past]
        ends = np.cumsum(np.concatenate([own / own.sum() for own in roots]))
        self._starts = torch.tensor(ends[:-1] / ends[-1], dtype=torch.float32, device=device)
        self._teacher = FastFNGNN(teacher.weights(), device)
        self._generator = torch.Generator(device).manual_seed(seed)

    def draw(self) -> tuple[Stars, Tensor]:
        """Flows with their contexts, and whether each is an attack."""
        device, generator = self.centres.device, self._generator
        offset, reach, luck = torch.rand(3, FLOWS_AN_EPOCH, generator=generator, device=device)
        # One draw from each equal step, so that every epoch has nearly the same mix.
        steps = (torch.arange(FLOWS_AN_EPOCH, device=device) + offset) / FLOWS_AN_EPOCH
        rows = torch.searchsorted(self._starts, steps)
        centres = self.centres[rows]
        noise = torch.randn(centres.shape, generator=generator, device=device)
        drawn = centres.addcmul_(self.noise[rows] * reach[:, None, None], noise)
        degree = self.degree[rows] * (luck >= self.alone[rows])
        return Stars(drawn[:, 0], drawn[:, -1], degree[:, None]), self.attack[rows]

    def loss(self, network: FastFNGNN) -> Tensor:
        flows, attack = self.draw()
        with torch.no_grad():
            agreed = (self._teacher(flows) > 0) == attack
        return binary_cross_entropy_with_logits(network(flows), attack, agreed.float())
