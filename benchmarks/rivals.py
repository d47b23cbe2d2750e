"""An epoch of each further network on one thread, against a plain version of it.

    python -m benchmarks.rivals [--shape unsw] [--flows N]

The plain versions of E-GraphSAGE and GraphIDS are their modules' `forward`, edge by edge. That of
the manual's own encoder is a hand-written PyG loop around the same module.
"""

import re
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_geometric.utils import scatter

from benchmarks.measuring import PROJECT, parser_for, report
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.draws import Noise
from ids.contrastive.encoders import ENCODERS
from ids.contrastive.graph import HostGraph
from ids.contrastive.pretrain import pretrain
from ids.contrastive.views import streams_of
from ids.dataset import Training, prepare
from ids.flows.read import read_flows
from ids.flows.simulate import SHAPES
from ids.graphids.config import GraphIDSConfig
from ids.graphids.method import GraphIDS, new_optimiser
from ids.graphids.network import GraphIDSNetwork
from ids.method import Context
from ids.settings import Settings
from ids.shared_cache import LocalCache
from ids.supervised.config import EGraphSAGEConfig
from ids.supervised.e_graphsage import EdgeClassifier, SupervisedEGraphSAGE
from sweeps.spec import plugins

CPU, CONTEXT = torch.device("cpu"), Context("cpu", LocalCache(0))


def per_epoch(train: Callable[[int], object], epochs: int) -> float:
    """In processor time, with the setting up counted in, after a run that warms up."""
    train(1)
    started = time.process_time()
    train(epochs)
    return (time.process_time() - started) / epochs


def own_encoder(training: Training) -> None:
    manual = (PROJECT / "docs/extending.md").read_text(encoding="utf-8")
    plugins.load(plugins.Plugin("gine.py", re.search(r"# gine.py\n(.*?)```", manual, re.S)[1]))
    config = ContrastiveConfig.with_parts({"encoder": ["gine"]})(encoder="gine")
    streams = streams_of(training.flows, Noise(), CPU)
    graph, size = streams.graph.data(), 2 * config.width
    module, pair = ENCODERS["gine"](streams.graph.width, config.width), torch.nn.Linear(size, size)
    discriminator = torch.nn.Linear(size, size, bias=False)
    weights = torch.nn.ModuleList([module, pair, discriminator]).parameters()
    optimiser = torch.optim.Adam(weights, config.lr)

    def embed(edge_attr: torch.Tensor) -> torch.Tensor:
        x = scatter(edge_attr, graph.edge_index[1], 0, graph.num_nodes, "mean")
        h = module(x, graph.edge_index, edge_attr)
        return pair(torch.cat([h.index_select(0, end) for end in graph.edge_index], 1))

    def by_hand(epochs: int) -> None:
        for _ in range(epochs):
            real, fake = (
                embed(graph.edge_attr),
                embed(graph.edge_attr[torch.randperm(graph.num_edges)]),
            )
            probe = discriminator(real.mean(0).sigmoid())
            loss = sum(
                binary_cross_entropy_with_logits(z @ probe, torch.full((len(z),), label))
                for z, label in ((real, 1.0), (fake, 0.0))
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    ours = per_epoch(lambda n: pretrain(streams, replace(config, epochs=n), [0], CONTEXT.cache), 3)
    report("the manual's encoder", ours, plain=per_epoch(by_hand, 3))


def e_graphsage(training: Training) -> None:
    config, flows = EGraphSAGEConfig(), training.flows
    graph, ends = (
        HostGraph.of_flows(flows, CPU).data(),
        torch.tensor(flows.pairs[:, flows.flow_pair]),
    )
    network = EdgeClassifier(training.space.width, config.width, config.depth, 2)
    optimiser = torch.optim.Adam(network.parameters(), config.lr)

    def plain(epochs: int) -> None:
        for _ in range(epochs):
            optimiser.zero_grad()
            cross_entropy(
                network(graph, ends), torch.tensor(training.labels.attack).long()
            ).backward()
            optimiser.step()

    def ours(epochs: int) -> object:
        return SupervisedEGraphSAGE().fit(training, replace(config, epochs=epochs), 0, CONTEXT)

    report("supervised E-GraphSAGE", per_epoch(ours, 50), plain=per_epoch(plain, 3))


def graphids(training: Training) -> None:
    config, flows = GraphIDSConfig(), training.flows.apart([training.labels.benign.nonzero()[0]])
    graph, ends = (
        HostGraph.of_flows(flows, CPU).data(),
        torch.tensor(flows.pairs[:, flows.flow_pair]),
    )
    network = GraphIDSNetwork(training.space.width, config.width)
    optimiser = new_optimiser(network, config)

    def plain(epochs: int) -> None:
        for _ in range(epochs):
            order = torch.randperm(len(flows))[: len(flows) // config.window * config.window]
            for batch in order.view(-1, config.window).split(config.batch // config.window):
                optimiser.zero_grad()
                network(graph, ends[:, batch]).mean().backward()
                optimiser.step()

    def ours(epochs: int) -> object:
        return GraphIDS().fit(training, replace(config, epochs=epochs), 0, CONTEXT)

    report("GraphIDS", per_epoch(ours, 1), plain=per_epoch(plain, 1))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="unsw")
    parser.add_argument("--flows", type=int, help="default: the shape's")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    traffic = replace(SHAPES[arguments.shape], seed=arguments.seed)
    traffic = replace(traffic, flows=arguments.flows or traffic.flows)
    training = prepare(read_flows(traffic.frame()), Settings()).training
    print(
        "{:,} training flows of {} features, {:,} hosts, {:,} pairs".format(*training.flows.shape)
    )
    for measure in (own_encoder, e_graphsage, graphids):
        measure(training)


if __name__ == "__main__":
    main()
