"""Objectives: any loss over two views.

A registered class is built with the encoder and its own settings, and is called with the two views.
`encoder(view)` embeds a view's edges, and `encoder.hosts(view)` its hosts.
"""

from typing import TYPE_CHECKING, Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ids.contrastive.anomal_e import DeepGraphInfomax
from ids.contrastive.encoders import Encoder
from ids.contrastive.published import OBJECTIVE
from ids.registry import Registry
from ids.settings import between

if TYPE_CHECKING:
    from torch_geometric.data import Data

OBJECTIVES: Registry[type[nn.Module]] = Registry("objective")
OBJECTIVES[OBJECTIVE] = DeepGraphInfomax

_MOST_HOSTS = 1024  # in an epoch, since each is compared with all the others


@OBJECTIVES.register("grace")
class GRACE(nn.Module):
    """Zhu et al. (2020): a host should be nearer to itself in the other view than to any other."""

    def __init__(
        self, encoder: Encoder, temperature: Annotated[float, between(0.01, 100)] = 0.5
    ) -> None:
        super().__init__()
        self.encoder, self.temperature = encoder, temperature
        width = len(encoder.pair_bias) // 2
        self.project = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))

    def forward(self, first: "Data", second: "Data") -> Tensor:
        # Hosts keep their numbers in every view, and added ones come last.
        device, shared = first.edge_attr.device, min(first.num_nodes, second.num_nodes)
        hosts = torch.randperm(shared, device=device)[:_MOST_HOSTS]
        h = torch.cat([self.encoder.hosts(view)[hosts] for view in (first, second)])
        z = normalize(self.project(h))
        itself = torch.eye(len(z), dtype=torch.bool, device=device)
        similarity = (z @ z.T / self.temperature).masked_fill(itself, -torch.inf)
        return cross_entropy(similarity, torch.arange(len(z), device=device).roll(len(hosts)))
