"""From an encoder to a score for every flow."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ids.contrastive.anomal_e import EGraphSAGE
from ids.contrastive.detectors import DETECTORS, State
from ids.contrastive.encoders import EdgeEncoder, Encoder
from ids.contrastive.fast.encoder import halves
from ids.contrastive.graph import HostGraph, view_of
from ids.devices import one_blas_thread
from ids.errors import Diverged
from ids.flows.encoded import Flows

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Rows:
    """What the detector sees: a row for each distinct host pair or, if it must, for each flow."""

    flows: Flows
    of_flow: np.ndarray  # [flows], the row that stands for each
    pair: np.ndarray  # [rows], the host pair of each
    take: Callable[[np.ndarray], np.ndarray]

    def counts(self, mask: np.ndarray | None = None) -> np.ndarray:
        """[rows]: how many of the flows in `mask`, or at those rows, each stands for."""
        return np.bincount(
            self.of_flow if mask is None else self.of_flow[mask], None, len(self.pair)
        )


def pair_rows(flows: Flows, take: Callable[[np.ndarray], np.ndarray]) -> Rows:
    return Rows(flows, flows.flow_pair, np.arange(flows.pairs.shape[1]), take)


def embedder(
    encoder: Encoder, flows: Flows, dtype: torch.dtype = torch.float32
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from pair numbers to their embeddings z_uv, computed in `dtype`."""
    device, pairs = encoder.pair_bias.device, flows.pairs
    if isinstance(encoder, EGraphSAGE):
        tables = halves(encoder, view_of(flows, device, dtype))
    else:
        tables = _halves_on_edges(encoder, HostGraph.of_flows(flows, device), dtype)
    first, second = (half.float().cpu().numpy() for half in tables)
    if not max(np.abs(first).max(), np.abs(second).max()) < 1e15:  # squares must fit in float32
        raise Diverged("the embeddings overflow; try a lower lr")
    return lambda index: first[pairs[0, index]] + second[pairs[1, index]]


@torch.no_grad()
def _halves_on_edges(
    encoder: EdgeEncoder, hosts: HostGraph, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    graph = hosts.data()
    if dtype == encoder.pair_bias.dtype or not encoder.takes_float64:
        return encoder.halves(graph)
    graph.edge_attr = graph.edge_attr.to(dtype)
    return copy.deepcopy(encoder).to(dtype).halves(graph)


def detector_rows(
    flows: Flows,
    encoder: Encoder | None,
    sees: str,
    scale: float,
    dtype: torch.dtype = torch.float32,
) -> Rows:
    """`scale` weighs the embedding against the flow's own features when both are seen."""
    each = np.arange(len(flows.flow_pair) if sees != "hosts" or encoder is None else 0)
    if encoder is None:
        return Rows(flows, each, flows.flow_pair, flows.features.__getitem__)
    embed = embedder(encoder, flows, dtype)
    if sees == "hosts":
        return pair_rows(flows, embed)

    def both(index: np.ndarray) -> np.ndarray:
        return np.hstack([flows.features[index], scale * embed(flows.flow_pair[index])])

    return Rows(flows, each, flows.flow_pair, both)


def balancing_scale(flows: Flows, encoder: Encoder) -> float:
    """The factor that gives the embedding as much variance as the flow's own features have."""
    some = np.arange(0, len(flows.flow_pair), -(-len(flows.flow_pair) // _BLOCK_ROWS))
    embeddings = embedder(encoder, flows)(flows.flow_pair[some])
    spread = embeddings.var(axis=0, dtype=np.float64).sum()
    return float(np.sqrt(flows.features[some].var(axis=0).sum() / spread)) if spread else 0.0


def score_rows(state: State, rows: Rows, name: str) -> np.ndarray:
    """[detector settings, rows]"""
    detector, size = DETECTORS[name], len(rows.pair)
    scores = np.empty((len(state["settings"]), size))

    def fill(start: int) -> None:
        index = np.arange(start, min(start + _BLOCK_ROWS, size))
        scores[:, start : start + _BLOCK_ROWS] = detector.score(state, rows.take(index))

    with (
        one_blas_thread(),
        ThreadPoolExecutor(torch.get_num_threads()) as pool,
    ):
        list(pool.map(fill, range(0, size, _BLOCK_ROWS)))
    return scores


def pooled(scores: np.ndarray, rows: Rows, pooling: str) -> np.ndarray:
    if pooling == "none":
        return scores
    groups = {"pair": rows.pair, "source": rows.flows.pairs[0, rows.pair]}
    counts, terms = rows.counts(), [scores]
    for group in groups.values() if pooling == "both" else [groups[pooling]]:
        flows = np.maximum(np.bincount(group, counts), 1)
        terms.append(np.stack([(np.bincount(group, s * counts) / flows)[group] for s in scores]))
    return sum(terms[1:], scores) / len(terms)
