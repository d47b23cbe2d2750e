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

from benchmarks import plain_views
from benchmarks.measuring import best_seconds, parser_for, report
from benchmarks.plain_views import EdgeList
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.detectors.forest import TREES
from ids.contrastive.draws import Draws, Noise
from ids.contrastive.fast.pretrain import minimise
from ids.contrastive.fitting import CONTAMINATIONS
from ids.contrastive.graph import HostGraph
from ids.contrastive.pretrain import initial_model
from ids.contrastive.published import PUBLISHED
from ids.contrastive.views import draw_views
from ids.dataset import Dataset, prepare
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES
from ids.matmul import matmul
from ids.shared_cache import LocalCache
from ids.training import train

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
    return 2 * 1024**3 / timed(lambda: matmul(square, square), device)


def edge_by_edge_epoch(graph: HostGraph, config: ContrastiveConfig = CONFIG) -> float:
    """Seconds for the baseline pair's epoch in vectorised float32, on all cores."""
    device, edges = graph.features.device, EdgeList.of(graph)
    model, draws = (
        initial_model(graph.width, config, 0).objective.to(device),
        Draws(0, device, Noise()),
    )
    optimiser = torch.optim.Adam(model.parameters(), config.lr, fused=True)

    positive = edges.data()

    def epoch() -> None:
        optimiser.zero_grad()
        negative = plain_views.augment(edges, config.negative, 0, draws)
        model(positive, negative.data()).backward()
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
            plain=timed(partial(plain_views.augment, edges, name, 0.3, draws), device, 0),
            floor=4 * rows * graph.width / bandwidth,
        )
    views = [(graph.view, *draw_views(graph, CONFIG.negative, 0.3, [draws]))]
    views *= max(5, 20_000 // graph.hosts)
    for config in (CONFIG, replace(CONFIG, depth=2)):
        model = initial_model(graph.width, config, 0).objective.to(device)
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
    plain, warm = (
        edge_by_edge_epoch(HostGraph.of_flows(data.training.flows, device)),
        LocalCache(2**32),
    )

    def show(title: str, cache: LocalCache, groups: list[list[int]]) -> None:
        def trial() -> None:
            for group in groups:
                train(data, config, group, str(device), cache=cache)

        seconds = timed(trial, device, repeats=1)
        report(f"an epoch, {title}", seconds / config.epochs / len(seeds), plain=plain)

    show("drawing its views", LocalCache(0), [[*seeds]])
    show("with shared views", warm, [[*seeds]])
    show("the same, seed by seed", warm, [[seed] for seed in seeds])
    with patch("ids.contrastive.fast.pretrain.Captured", lambda step: step):
        show("the same, without CUDA graphs", warm, [[*seeds]])


def forest_grid_on_edges(data: Dataset) -> float:
    """Scikit-learn on every edge: one contamination is timed, and counted six times."""
    encoder = initial_model(data.training.space.width, CONFIG, 0).encoder
    with torch.no_grad():
        fitted, scored = (
            encoder(HostGraph.of_flows(flows, CPU).data()).numpy()
            for flows in (data.training.flows, data.held_out.flows)
        )
    fitted = fitted[~np.repeat(data.training.labels.attack, 2)]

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
    graph = HostGraph.of_flows(data.training.flows, arguments.device)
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
