"""FN-GNN by group sums, against PyG's SAGEConv and GCNConv on a sparse matrix of the cliques.

    python -m benchmarks.replay [DATA...] [--edges RULE] [--threads N] [--device D] [--sweep]

Without DATA, the tasks are simulated at the paper's sizes: 93 million edges, for which PyG needs
some 15 GB, at about 160 bytes an edge. Needs neither Ray nor MLflow.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ids.continual.config import EDGE_RULES, ReplayConfig
from ids.continual.data import Task, Tasks, prepare
from ids.continual.learning import learn
from ids.continual.network import FNGNN, initial_weights
from ids.continual.samplers import SAMPLERS
from ids.continual.trainer import train
from ids.flows.read import read_flows
from ids.flows.shared import shared_table
from ids.flows.simulate import Traffic
from tests.reference.flow_cliques import CliqueFNGNN, adjacency

PAPER_FLOWS = (26_554, 56_000)
BUFFER_SIZES = (20, 50, 100, 200, 500, 1000)
SEEDS = 5
PYG_EPOCHS = 2


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def our_epoch(task: Task, config: ReplayConfig, device: str) -> float:
    """Seconds an epoch over a whole task, building its graph included; the best of three."""
    weights = initial_weights(task.train.features.shape[1], config.width, 0)
    runs = (partial(learn, FNGNN(weights, device), task, (), config, device) for _ in range(3))
    return min(map(seconds, runs)) / config.epochs


def pyg_epoch(task: Task, config: ReplayConfig, device: str) -> tuple[float, int]:
    """Seconds of the best epoch, once the matrix is built and normalised; and its edges."""
    nodes = task.train
    graph = adjacency(nodes.source, nodes.destination, config.edges).to(device)
    features, attack = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (nodes.features, task.train_attack)
    )
    network = CliqueFNGNN(initial_weights(features.shape[1], config.width, 0)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), config.lr, fused=True)

    def epoch() -> float:
        optimiser.zero_grad()
        loss = binary_cross_entropy_with_logits(network(features, graph), attack)
        loss.backward()
        optimiser.step()
        return loss.item()  # waits for a GPU

    epoch()
    return min(seconds(epoch) for _ in range(PYG_EPOCHS)), len(graph.values())


def compare_sweep(data: Tasks, config: ReplayConfig, device: str, pyg: list[float]) -> None:
    trials = [
        *(replace(config, buffer=size, sampler=s) for size in BUFFER_SIZES for s in SAMPLERS),
        replace(config, strategy="finetune"),
        replace(config, strategy="joint"),
    ]
    ours = sum(seconds(partial(train, data, trial, range(SEEDS), device)) for trial in trials)
    # PyG too is granted one first task a seed, and its buffers, samplers and scoring for free.
    revisited = sum(np.cumsum(pyg)[:-1])
    scaled = SEEDS * config.epochs * (pyg[0] + len(trials) * sum(pyg[1:]) + revisited)
    print(
        f"buffer sweep, {len(trials)} trials × {SEEDS} seeds in this process: ours {ours:,.1f} s; "
        f"PyG {scaled:,.0f} s, scaled from its epochs; {scaled / ours:,.0f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", type=Path, help="two or more tasks, in order")
    parser.add_argument("--edges", choices=EDGE_RULES, default="source")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sweep", action="store_true", help="also time a whole `buffer` sweep")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    # Like the paper's two datasets, the simulated tasks meet in the shared quantities.
    tables = [read_flows(path) for path in arguments.data] or [
        replace(shared_table(read_flows(Traffic(flows, period=period).frame())), name="simulated")
        for period, flows in enumerate(PAPER_FLOWS)
    ]
    config = ReplayConfig(edges=arguments.edges)
    data = prepare(tables, config)
    data.check(config)
    print(f"{data.space.width} features, {arguments.device}, threads: {arguments.threads}")
    pyg = []
    for task in data.tasks:
        ours = our_epoch(task, config, arguments.device)
        theirs, edges = pyg_epoch(task, config, arguments.device)
        pyg.append(theirs)
        print(
            f"{task.name}: {len(task.train):,} training flows, {edges:,} edges. An epoch: "
            f"ours {1000 * ours:,.2f} ms, PyG {1000 * theirs:,.0f} ms; {theirs / ours:,.0f} times"
        )
    if arguments.sweep:
        compare_sweep(data, config, arguments.device, pyg)


if __name__ == "__main__":
    main()
