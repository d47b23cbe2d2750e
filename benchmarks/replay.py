"""An epoch of FN-GNN by group sums, against PyG's SAGEConv and GCNConv on explicit cliques.

    python -m benchmarks.replay [DATA...] [--edges RULE] [--device cuda]

Ours runs on one thread, as in a worker, and PyG on every core. Needs neither Ray nor MLflow.
Without DATA, tasks are simulated at the paper's sizes, with some 100 million edges: PyG needs
about 160 bytes for each.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.contrastive import arithmetic_rate, timed
from benchmarks.measuring import parser_for, report
from ids.continual.config import EDGE_RULES, ReplayConfig
from ids.continual.data import prepare
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.fn_gnn import FNGNN, cliques
from ids.continual.graph import FlowGraph
from ids.continual.learning import learn
from ids.continual.method import Replay
from ids.continual.nodes import Nodes
from ids.dataset import Dataset
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic

CONFIG = ReplayConfig()
PAPER_FLOWS = (26_554, 56_000)


def our_epoch(task: Dataset, config: ReplayConfig, device: str) -> float:
    """Seconds an epoch over a whole task, building its graph included; the best of three."""
    weights = initial_weights(task.training.flows.features.shape[1], config.width, 0)
    seconds = timed(
        lambda: learn(FastFNGNN(weights, device), task, (), config, device), torch.device(device)
    )
    return seconds / config.epochs


def floor_of_epoch(task: Dataset, config: ReplayConfig, device: str) -> float:
    """Seconds for the matrix products alone. The features need no gradient; g does."""
    graph = FlowGraph(Nodes.of(task.training.flows), config.edges)
    features = task.training.flows.features
    on_features = 2 * (features.size + 2 * graph.propagated.numel()) * config.width
    on_g = 3 * len(graph.propagated) * (1 + graph.has_edges) * config.width**2
    return 2 * (on_features + on_g) / arithmetic_rate(torch.device(device))


def pyg_epoch(task: Dataset, config: ReplayConfig, device: str) -> tuple[float, int]:
    """Seconds of the best epoch, once the matrix is built and normalised; and its edges."""
    nodes = Nodes.of(task.training.flows)
    graph = cliques(nodes, config.edges).to(device)
    features, attack = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (nodes.features, task.training.labels.attack)
    )
    network = FNGNN.with_weights(
        initial_weights(features.shape[1], config.width, 0), cached=True
    ).to(device)
    optimiser = torch.optim.Adam(network.parameters(), config.lr, fused=True)

    def epoch() -> None:
        optimiser.zero_grad()
        loss = binary_cross_entropy_with_logits(network(features, graph), attack)
        loss.backward()
        optimiser.step()

    return timed(epoch, torch.device(device), threads=0, repeats=2), len(graph.values())


def compare_epochs(files: list[Path], config: ReplayConfig, device: str) -> list[float]:
    """Prints a line a task, and returns PyG's seconds for each."""
    data, plain = prepare([read_flows(path) for path in files], config), []
    Replay().check(data, config)
    for task in data.training:
        seconds, edges = pyg_epoch(task, config, device)
        print(f"{task.name}: {len(task.training.flows):,} training flows, {edges:,} edges")
        ours, floor = our_epoch(task, config, device), floor_of_epoch(task, config, device)
        report(f"an epoch, {data.space.width} features", ours, PyG=seconds, floor=floor)
        plain.append(seconds)
    return plain


def parser_of_tasks(doc: str | None) -> argparse.ArgumentParser:
    parser = parser_for(doc)
    parser.add_argument("data", nargs="*", type=Path, help="two or more tasks, in order")
    return parser


def task_files(arguments: argparse.Namespace, folder: Path) -> list[Path]:
    return [path.resolve() for path in arguments.data] or [
        Traffic(flows, seed=arguments.seed, period=period).write_csv(
            folder / f"simulated-{period}.csv"
        )
        for period, flows in enumerate(PAPER_FLOWS)
    ]


def main() -> None:
    parser = parser_of_tasks(__doc__)
    parser.add_argument("--edges", choices=EDGE_RULES, default=CONFIG.edges)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        files = task_files(arguments, Path(scratch))
        compare_epochs(files, replace(CONFIG, edges=arguments.edges), arguments.device)


if __name__ == "__main__":
    main()
