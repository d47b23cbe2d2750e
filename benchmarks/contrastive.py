"""Each part of the contrastive trainer, against a plain version on edges and against its floor.

    python -m benchmarks.contrastive [--shape unsw|cic] [--seed N] [--device cuda]

Ours runs on one thread, as in a worker; the plain versions get every core. A floor is the work's
arithmetic and memory traffic at the rates measured in the same run. Needs neither Ray nor MLflow.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from joblib import parallel_config
from sklearn.ensemble import IsolationForest

from benchmarks.measuring import best_seconds, parser_for, report
from ids.contrastive.augmentations import PUBLISHED
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.data import Dataset, prepare
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.detectors.forest import TREES
from ids.contrastive.draws import Draws, Noise
from ids.contrastive.evaluation import CONTAMINATIONS
from ids.contrastive.graph import HostGraph
from ids.contrastive.pretrain import initial_model, minimise
from ids.contrastive.trainer import train
from ids.contrastive.views import draw_views
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES
from ids.products import product
from ids.shelf import LocalShelf
from tests.reference import edge_by_edge
from tests.reference.edge_by_edge import EdgeList

CONFIG = ContrastiveConfig()
CPU = torch.device("cpu")
# Feature rows that a view must read, as a share of the edges; a flow's two edges share a row.
_ROWS_READ = {
    **{"perm-all-edges": 0.5, "perm-edges": 0.255, "mask-edges": 0.255, "drop-edges": 0.255},
    **{"add-real-nodes": 0.6, "add-real-edges": 0.3},
}


def timed(
    work: Callable[[], object], device: torch.device, threads: int = 1, repeats: int = 3
) -> float:
    def finished() -> None:
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()

    torch.set_num_threads(threads or os.cpu_count() or 1)
    return best_seconds(finished, repeats)


def arithmetic_rate(device: torch.device) -> float:
    """Operations a second on one thread, in a product of a shape that suits the library."""
    square = torch.rand(1024, 1024, device=device)
    return 2 * 1024**3 / timed(lambda: product(square, square), device)


def edge_by_edge_epoch(graph: HostGraph, config: ContrastiveConfig = CONFIG) -> float:
    """Seconds for the baseline pair's epoch in vectorised float32, on all cores."""
    device, edges = graph.features.device, EdgeList.of(graph)
    model, draws = initial_model(graph.width, config, 0).to(device), Draws(0, device, Noise())
    optimiser = torch.optim.Adam(model.parameters(), config.lr, fused=True)

    def epoch() -> None:
        optimiser.zero_grad()
        negative = edge_by_edge.augment(edges, config.negative, 0, draws)
        edge_by_edge.loss(dict(model.named_parameters()), edges, negative).backward()
        optimiser.step()

    return timed(epoch, device, threads=0)


def views_and_steps(graph: HostGraph) -> None:
    device, edges = graph.features.device, EdgeList.of(graph)
    flops = arithmetic_rate(device)
    bandwidth = graph.features.nbytes / timed(graph.features.amax, device)
    print(f"one thread: {flops / 1e9:,.0f} GFLOP/s, {bandwidth / 1e9:,.0f} GB/s")
    draws = Draws(0, device, Noise())
    for name in PUBLISHED[1:]:
        rows = _ROWS_READ.get(name, 0) * graph.edges + graph.hosts
        report(
            f"view: {name}",
            timed(partial(draw_views, graph, name, 0.3, [draws]), device, repeats=9),
            plain=timed(partial(edge_by_edge.augment, edges, name, 0.3, draws), device, 0),
            floor=4 * rows * graph.width / bandwidth,
        )
    views = [(graph.view, *draw_views(graph, CONFIG.negative, 0.3, [draws]))]
    views *= max(5, 20_000 // graph.hosts)
    for config in (CONFIG, replace(CONFIG, depth=2)):
        model = initial_model(graph.width, config, 0).to(device)
        steps = timed(lambda m=model: minimise(m, views, len(views), 0.002, False), device)
        # Two views, forwards and backwards. Adam reads four values a weight, and writes three.
        inputs = 2 * config.depth * graph.width + 6 * config.width * (config.depth - 1)
        arithmetic = 2 * graph.hosts * inputs * config.width * 2 / flops
        adam = 7 * sum(weight.nbytes for weight in model.parameters()) / bandwidth
        plain = edge_by_edge_epoch(graph, config)
        report(
            f"step, depth {config.depth}", steps / len(views), plain=plain, floor=arithmetic + adam
        )


def whole_trials(data: Dataset, device: torch.device) -> None:
    """Five seeds of the baseline pair, detectors included. Shows what stacks and graphs gain."""
    config, seeds = replace(CONFIG, epochs=500), range(5)
    plain, warm = edge_by_edge_epoch(data.train.graph(device)), LocalShelf(2**32)

    def show(title: str, shelf: LocalShelf, groups: list[list[int]]) -> None:
        def trial() -> None:
            for group in groups:
                train(data, config, group, str(device), shelf=shelf)

        seconds = timed(trial, device, repeats=1)
        report(f"an epoch, {title}", seconds / config.epochs / len(seeds), plain=plain)

    show("drawing its views", LocalShelf(0), [[*seeds]])
    show("with shared views", warm, [[*seeds]])
    show("the same, seed by seed", warm, [[seed] for seed in seeds])
    with patch("ids.contrastive.pretrain.Captured", lambda step: step):
        show("the same, without CUDA graphs", warm, [[*seeds]])


def forest_grid_on_edges(data: Dataset) -> float:
    """Scikit-learn on every edge: one contamination is timed, and counted six times."""
    weights = dict(initial_model(data.encoder.width, CONFIG, 0).named_parameters())
    with torch.no_grad():
        fitted, scored = (
            edge_by_edge.embed(weights, EdgeList.of(flows.graph(CPU))).numpy()
            for flows in (data.train, data.held_out)
        )
    fitted = fitted[~np.repeat(data.train_attack, 2)]

    def grid() -> None:
        with parallel_config("threading", n_jobs=-1):
            for trees in TREES:
                IsolationForest(n_estimators=trees, contamination=0.05).fit(fitted).predict(scored)

    return len(CONTAMINATIONS) * best_seconds(grid, 1, warm_up=False)


def detectors(data: Dataset) -> None:
    """Each includes embedding, fitting, scoring all its settings, choosing and the metrics."""
    untrained = replace(CONFIG, control="untrained")
    grid = timed(partial(train, data, replace(untrained, protocol="paper"), [0]), CPU)
    report("Isolation Forest, 24 settings", grid, plain=forest_grid_on_edges(data))
    for name in DETECTORS:
        for sees in ("hosts", "flow", "both"):
            work = partial(train, data, replace(untrained, detector=name, sees=sees), [0])
            report(f"{name}, sees={sees}", timed(work, CPU, repeats=1))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="unsw")
    parser.add_argument("--device", type=torch.device, default=CPU)
    arguments = parser.parse_args()
    traffic = replace(SHAPES[arguments.shape], seed=arguments.seed)
    data = prepare(read_flows(traffic.frame()), CONFIG)
    graph = data.train.graph(arguments.device)
    print(
        f"simulated {arguments.shape} shape on {arguments.device}: {graph.edges:,} edges, "
        f"{graph.hosts:,} hosts, {graph.pairs.shape[1]:,} pairs"
    )
    views_and_steps(graph)
    if arguments.device.type == "cuda":  # on a CPU, `benchmarks.sweep` times whole trials
        whole_trials(data, arguments.device)
    detectors(data)


if __name__ == "__main__":
    main()
