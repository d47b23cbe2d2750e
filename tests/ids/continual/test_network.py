from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ids.continual.buffer import remember
from ids.continual.config import EDGE_RULES, ReplayConfig
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.fn_gnn import FNGNN, cliques, in_pyg_layout
from ids.continual.graph import FlowGraph, Stars
from ids.continual.learning import learn
from ids.continual.nodes import Nodes, disjoint_union
from tests.recording import Recording

FEATURES = 5
shapes = {"flows": st.integers(1, 60), "hosts": st.integers(1, 12), "seed": st.integers(0, 999)}


def random_case(flows, hosts, seed):
    """Nodes, and float64 weights whose biases are not zero."""
    rng = np.random.default_rng(seed)
    nodes = Nodes(
        rng.normal(size=(flows, FEATURES)), *rng.integers(hosts, size=(2, flows)), np.ones(flows)
    )
    weights = {k: rng.normal(size=w.shape) for k, w in initial_weights(FEATURES, 7, 0).items()}
    return nodes, weights


def logits(weights, nodes, edges):
    return FastFNGNN(weights).logits(FlowGraph(nodes, edges, dtype=torch.float64))


@pytest.mark.parametrize("edges", EDGE_RULES)
@given(**shapes)
def test_outputs_and_gradients_equal_pyg_on_the_explicit_graph(edges, flows, hosts, seed):
    nodes, weights = random_case(flows, hosts, seed)
    ours, theirs = FastFNGNN(weights), FNGNN.with_weights(weights)
    our_logits = ours(FlowGraph(nodes, edges, dtype=torch.float64))
    their_logits = theirs(
        torch.tensor(nodes.features),
        cliques(nodes, edges, torch.float64),
    )
    for output in (our_logits, their_logits):
        cross_entropy(output, torch.arange(flows).double() % 2).backward()

    exactly = {"rtol": 1e-10, "atol": 1e-10}
    torch.testing.assert_close(our_logits, their_logits, **exactly)
    torch.testing.assert_close(
        in_pyg_layout({name: weight.grad for name, weight in ours.named_parameters()}),
        {name: weight.grad for name, weight in theirs.named_parameters()},
        **exactly,
    )


@pytest.mark.parametrize("edges", EDGE_RULES)
@pytest.mark.parametrize(("flows", "hosts"), [(1, 1), (5, 9), (97, 1), (400, 3), (400, 150)])
def test_the_pass_by_degree_equals_pyg_on_the_explicit_graph(edges, flows, hosts):
    rng = np.random.default_rng(flows + hosts)
    features = rng.normal(size=(flows, 9)).astype(np.float32)
    nodes = Nodes(features, *rng.integers(hosts, size=(2, flows)), np.ones(flows, np.float32))
    weights = {k: rng.normal(0, 0.3, w.shape) for k, w in initial_weights(9, 64, 0).items()}
    ours = FastFNGNN({name: weight.astype(np.float32) for name, weight in weights.items()})
    theirs, graph = FNGNN.with_weights(weights), FlowGraph(nodes, edges)
    our_logits = ours(graph)
    their_logits = theirs(torch.tensor(features).double(), cliques(nodes, edges, torch.float64))
    for output in (our_logits, their_logits):
        cross_entropy(output, torch.arange(flows).to(output.dtype) % 2).backward()

    assert "inputs" not in vars(graph)  # which only the other pass builds
    nearly = {"rtol": 1e-4, "atol": 2e-5, "check_dtype": False}
    torch.testing.assert_close(our_logits, their_logits, **nearly)
    torch.testing.assert_close(
        in_pyg_layout({name: weight.grad for name, weight in ours.named_parameters()}),
        {name: weight.grad for name, weight in theirs.named_parameters()},
        **nearly,
    )


def test_the_pass_by_degree_hides_no_divergence():
    nodes = Nodes(np.ones((8, 9), np.float32), *np.zeros((2, 8), int), np.ones(8, np.float32))
    weights = initial_weights(9, 64, 0)
    weights["sage_x"][0, 0] = np.nan
    assert FastFNGNN(weights)(FlowGraph(nodes, "source")).isnan().all()


@given(**shapes)
def test_stars_give_the_logits_and_gradients_of_the_whole_graph(flows, hosts, seed):
    nodes, weights = random_case(flows, hosts, seed)
    whole, network = FlowGraph(nodes, "source", dtype=torch.float64), FastFNGNN(weights)
    stars = Stars(*whole.inputs.chunk(2, dim=1), whole.degree[whole.group])
    outputs = [network(graph) for graph in (whole, stars)]
    gradients = [torch.autograd.grad(own.sin().sum(), [*network.parameters()]) for own in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)


def test_off_the_cpu_groups_are_summed_by_index_add_to_the_same_totals(monkeypatch):
    graph = FlowGraph(random_case(50, 6, 0)[0], "either", dtype=torch.float64)
    expected = graph.group_totals(graph.inputs)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with Recording() as recording:
        torch.testing.assert_close(graph.group_totals(graph.inputs), expected)
    assert torch.ops.aten.index_add_.default in [call[0] for call in recording.calls]


def test_blocks_of_flows_change_nothing(monkeypatch):
    nodes, weights = random_case(50, 6, 0)

    def logits_and_gradients():
        network = FastFNGNN(weights)
        output = network(FlowGraph(nodes, "either", dtype=torch.float64))
        return output, torch.autograd.grad(output.sin().sum(), list(network.parameters()))

    whole = logits_and_gradients()
    monkeypatch.setattr("ids.continual.fast._FLOWS_IN_CACHE", 0)
    monkeypatch.setattr("ids.continual.fast._BLOCK_FLOWS", 7)
    torch.testing.assert_close(logits_and_gradients(), whole, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("sampler", ["mean-of-feature", "condensed"])
@pytest.mark.parametrize("alpha", ["paper", "adaptive"])
def test_no_epoch_reads_from_the_device(two_tasks, alpha, sampler):
    first, second = two_tasks.training
    config = ReplayConfig(width=8, alpha=alpha, sampler=sampler, edges="either", distillation=1)
    network = FastFNGNN(initial_weights(two_tasks.space.width, config.width, 0))
    buffer, waits = remember((), first, network, config, 0, "cpu"), []
    for epochs in (1, 4):
        with Recording() as recording:
            learn(network, second, buffer, replace(config, epochs=epochs), "cpu")
        waits.append(recording.waits())
    assert waits[0] == waits[1]


def test_training_follows_pyg_under_torchs_own_adam(two_tasks):
    task, config = two_tasks.training[0], ReplayConfig(epochs=8, width=8)
    weights = initial_weights(two_tasks.space.width, config.width, 0)
    history = learn(FastFNGNN(weights), task, (), config, "cpu")

    network, expected = FNGNN.with_weights(weights), []
    graph = cliques(Nodes.of(task.training.flows), config.edges)
    optimiser = torch.optim.Adam(network.parameters(), config.lr)
    for _ in range(config.epochs):
        optimiser.zero_grad()
        output = network(torch.tensor(task.training.flows.features), graph)
        loss = cross_entropy(output, torch.tensor(task.training.labels.attack).float())
        loss.backward()
        optimiser.step()
        expected.append(loss.item())
    np.testing.assert_allclose(history.loss, expected, rtol=1e-4)


@pytest.mark.parametrize("edges", ["source", "destination", "either"])
@given(**shapes)
def test_a_node_with_copies_acts_as_that_many_nodes(edges, flows, hosts, seed):
    nodes, weights = random_case(flows, hosts, seed)
    copies = 1 + np.arange(flows) % 4
    rows = np.repeat(np.arange(flows), copies)
    columns = (nodes.features, nodes.source, nodes.destination)
    repeated = Nodes(*(column[rows] for column in columns), np.ones(len(rows)))
    np.testing.assert_allclose(
        logits(weights, Nodes(*columns, copies), edges)[rows], logits(weights, repeated, edges)
    )


@pytest.mark.parametrize("edges", EDGE_RULES)
def test_a_union_never_joins_its_parts_though_they_share_hosts(edges):
    (first, weights), (second, _) = random_case(30, 4, 1), random_case(20, 4, 2)
    np.testing.assert_allclose(
        logits(weights, disjoint_union([first, second]), edges),
        np.append(logits(weights, first, edges), logits(weights, second, edges)),
    )
