"""Each further method against a plain version: edge by edge, flow by flow, or scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from torch.nn.functional import cross_entropy as plain_cross_entropy
from torch.testing import assert_close

from ids.continual.fn_gnn import FNGNN, cliques, in_pyg_layout
from ids.continual.graph import FlowGraph
from ids.continual.nodes import Nodes
from ids.contrastive.encoders import EdgeEncoder, GATv2
from ids.contrastive.graph import HostGraph, view_of
from ids.contrastive.objectives import GRACE
from ids.flows.encoded import Flows
from ids.graphids.method import GraphIDSScorer
from ids.graphids.network import GraphIDSNetwork
from ids.graphids.windows import Windows
from ids.supervised.e_graphsage import EdgeClassifier, pair_weights
from ids.supervised.fn_gnn import FlowClassifier
from ids.supervised.forest import Forest
from ids.supervised.network import cross_entropy
from ids.supervised.targets import UNKNOWN, Targets
from ids.weights import seeded

CPU, FLOWS, FEATURES, HOSTS = torch.device("cpu"), 150, 4, 9


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0, "test"):
        yield


@pytest.fixture
def flows():
    rng = np.random.default_rng(0)
    return Flows.of(rng.normal(size=(FLOWS, FEATURES)), *rng.integers(HOSTS, size=(2, FLOWS)))


def targets_of(classes):
    codes = np.random.default_rng(1).integers(UNKNOWN, classes, size=FLOWS)
    return Targets(codes, tuple("abc"[: classes - 1]))


def weighted_loss(logits, targets):
    """As the papers write it: class-weighted cross-entropy over the labelled flows."""
    weights = torch.tensor(1 / targets.counts)
    return plain_cross_entropy(logits, torch.tensor(targets.codes), weights, ignore_index=UNKNOWN)


def ends_of(flows):
    return torch.tensor(flows.pairs[:, flows.flow_pair])


def gradients(loss, module):
    return list(torch.autograd.grad(loss, list(module.parameters())))


@pytest.mark.parametrize(("depth", "classes"), [(1, 2), (2, 2), (3, 4)])
def test_e_graphsage_on_host_pairs_equals_the_model_on_edges(flows, depth, classes):
    network, targets = EdgeClassifier(FEATURES, 6, depth, classes).double(), targets_of(classes)
    graph = HostGraph.of_flows(flows, CPU)
    plain = weighted_loss(network(graph.data(), ends_of(flows)), targets)
    weights = torch.tensor(pair_weights(flows, targets))
    loss, fast = network.loss_and_gradients(graph.view, torch.tensor(flows.pairs), weights)
    assert_close(loss, plain.detach())
    assert_close(list(fast), gradients(plain, network))


@pytest.mark.parametrize("edges", ["source", "either", "none"])
@pytest.mark.parametrize("classes", [2, 4])
def test_fn_gnn_on_groups_equals_pyg_on_cliques(flows, edges, classes):
    nodes, targets = Nodes.of(flows), targets_of(classes)
    network = FlowClassifier.initial(FEATURES, 6, classes, 0, "cpu").double()

    def as_pyg(tensors):
        return in_pyg_layout(tensors) | {"head.weight": tensors["head"].T}

    plain = FNGNN(FEATURES, 6)
    plain.head = torch.nn.Linear(6, classes - 1)
    plain.double().load_state_dict(as_pyg(network.state_dict()))
    heads = []
    plain.head.register_forward_hook(lambda module, inputs, output: heads.append(output))
    plain(torch.tensor(flows.features), cliques(nodes, edges, torch.float64))
    expected = torch.cat([torch.zeros(FLOWS, 1), heads[0]], 1)

    logits = network(FlowGraph(nodes, edges, dtype=torch.float64))
    assert_close(logits, expected)
    weights = np.equal.outer(targets.codes, range(classes)) * targets.class_weights
    fast = gradients(cross_entropy(logits, torch.tensor(weights)), network)
    slow = gradients(weighted_loss(expected, targets), plain)
    assert_close(
        as_pyg(dict(zip(network.state_dict(), fast, strict=True))),
        dict(zip(plain.state_dict(), slow, strict=True)),
    )


def test_graphids_on_counted_pairs_equals_one_window_of_all_flows(flows):
    network = GraphIDSNetwork(FEATURES, 6).double()
    plain = network(HostGraph.of_flows(flows, CPU).data(), ends_of(flows)[:, None])[0]
    scores = GraphIDSScorer({1: network}, window=HOSTS**2).scores(flows).by_flow()
    assert scores == pytest.approx(plain.detach().numpy(), rel=1e-6)

    counts = torch.tensor(np.bincount(flows.flow_pair), dtype=torch.float64)
    z = network.embed(view_of(flows, CPU, torch.float64).means, torch.tensor(flows.pairs))
    loss = network.errors(z[None], None, counts[None])[0] @ counts / FLOWS
    assert_close(gradients(loss, network), gradients(plain.mean(), network))


def test_graphids_tells_all_the_pairs_of_a_large_network_apart():
    rng, clients = np.random.default_rng(0), np.arange(1, 100_001)
    star = Flows.of(np.empty((len(clients), 0)), clients, np.zeros_like(clients))
    windows = Windows.of(star, rng.normal(size=(len(clients) + 1, FEATURES)), 128)
    assert (windows.pair[windows.of_pair] == np.arange(len(clients))).all()
    alike = Windows.of(star, np.ones((len(clients) + 1, FEATURES)), 128)
    assert alike.counts.tolist() == [len(clients)]


def test_another_encoder_embeds_an_edge_from_its_two_hosts(flows):
    encoder = EdgeEncoder(GATv2(FEATURES, 6, depth=2, heads=2), FEATURES).double()
    graph = HostGraph.of_flows(flows, CPU).data()
    h = encoder.hosts(graph)
    assert h.std(0).min() > 0  # on constant node features, attention could tell no host apart
    ends = torch.cat([h[graph.edge_index[0]], h[graph.edge_index[1]]], 1)
    plain, z = ends @ encoder.pair_weight.T + encoder.pair_bias, encoder(graph)
    assert_close(z, plain)
    assert_close(gradients(z.square().sum(), encoder), gradients(plain.square().sum(), encoder))


def test_grace_is_the_papers_loss(flows):
    encoder = EdgeEncoder(GATv2(FEATURES, 6, depth=1, heads=2), FEATURES)
    objective = GRACE(encoder, temperature=0.3).double()
    first = HostGraph.of_flows(flows, CPU).data()
    second = first.edge_subgraph(torch.arange(0, 2 * FLOWS, 3))
    u, v = (objective.project(encoder.hosts(view)) for view in (first, second))

    def loss_of(i, own, other):
        def similar(z):
            return (torch.cosine_similarity(own[i], z, dim=0) / 0.3).exp()

        rest = sum(similar(own[k]) + similar(other[k]) for k in range(HOSTS) if k != i)
        return -(similar(other[i]) / (similar(other[i]) + rest)).log()

    expected = sum(loss_of(i, u, v) + loss_of(i, v, u) for i in range(HOSTS)) / (2 * HOSTS)
    assert_close(objective(first, second), expected)


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, RandomForestClassifier])
@pytest.mark.parametrize("leaf", [1, 7, FLOWS])
def test_a_forest_of_arrays_votes_as_scikit_learn_does(flows, kind, leaf):
    features = flows.features.astype(np.float32)
    fitted = kind(9, min_samples_leaf=leaf, random_state=0).fit(features, targets_of(3).codes)
    cuts = np.concatenate([tree.tree_.threshold for tree in fitted.estimators_])
    on_the_cuts = np.random.default_rng(2).choice(cuts, (3000, FEATURES)).astype(np.float32)
    rows = np.vstack([features, on_the_cuts])
    assert Forest.of(fitted).shares(rows) == pytest.approx(fitted.predict_proba(rows))


def test_a_forest_whose_nodes_run_in_a_circle_is_refused(flows):
    forest = Forest.of(ExtraTreesClassifier(2).fit(flows.features, targets_of(2).codes))
    with pytest.raises(ValueError, match="do not fit"):
        Forest(**vars(forest) | {"children": 0 * forest.children})
