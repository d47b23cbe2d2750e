"""Each kernel that is written for speed, against the library's own."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ids import narrow
from ids.continual import clustering, graph
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.nodes import Nodes
from ids.contrastive.fast.arrays import product
from ids.graphids.attention import narrow_heads
from ids.graphids.network import GraphIDSNetwork
from ids.supervised.fn_gnn import FlowClassifier


@given(
    rows=st.integers(1, 90),
    terms=st.integers(1, 90),
    columns=st.sampled_from([5, 32, 64, 128, 192]),
    transposed=st.booleans(),
)
def test_a_narrow_product_is_numpys(rows, terms, columns, transposed):
    rng = np.random.default_rng(0)
    left = rng.standard_normal((rows, terms), np.float32)
    left = np.asfortranarray(left) if transposed else left
    right = rng.standard_normal((terms, columns), np.float32)
    assert narrow.suits(left, right) == (rows >= 6 and min(rows, terms) <= 64 and columns >= 64)
    np.testing.assert_allclose(product(left, right), left.astype(float) @ right, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 2, 37])
def test_narrow_heads_give_the_transformers_loss_and_gradients(rows):
    torch.manual_seed(rows)
    network, z = GraphIDSNetwork(3, 6).double(), torch.randn(5, rows, 6, dtype=torch.float64)
    masked = (torch.rand(rows, rows) < 0.3).fill_diagonal_(False)

    def loss_and_gradients():
        loss = network.errors(z, masked).mean()
        weights = [*network.transformer.parameters(), *network.into.parameters()]
        return loss, torch.autograd.grad(loss, weights)

    with narrow_heads(network, z), torch.profiler.profile() as profile:
        ours = loss_and_gradients()
    assert "_AttentionBackward" in {event.key for event in profile.key_averages()}
    torch.testing.assert_close(ours, loss_and_gradients(), rtol=0, atol=1e-10)


def test_long_windows_are_left_to_torch_which_needs_less_memory():
    network = GraphIDSNetwork(3, 6)
    with narrow_heads(network, torch.empty(8, 2048, 6)):
        assert not any("forward" in vars(module) for module in network.modules())


@pytest.mark.parametrize("edges", ["source", "either", "none"])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_large_flow_graph_is_scored_in_parts_as_it_is_whole(monkeypatch, edges, classes):
    rng = np.random.default_rng(0)
    features, ones = rng.standard_normal((200, 3), np.float32), np.ones(200, np.float32)
    nodes = Nodes(features, *rng.integers(9, size=(2, 200)), ones)
    network = FastFNGNN(initial_weights(3, 8, 0))
    network = FlowClassifier.initial(3, 8, classes, 0, "cpu") if classes else network
    whole = network(graph.FlowGraph(nodes, edges)).detach()
    monkeypatch.setattr(graph, "_FLOWS_AT_ONCE", 40)
    monkeypatch.setattr(graph, "_PART_FLOWS", 30)
    np.testing.assert_allclose(network.logits(graph.FlowGraph(nodes, edges)), whole, atol=1e-5)


def test_centres_for_few_points_are_placed_all_at_once(monkeypatch):
    points = np.random.default_rng(0).lognormal(size=(130, 4))
    at_once = clustering.centres_of(points, 100, np.random.default_rng(0))
    monkeypatch.setattr(clustering, "MOST_AT_ONCE", 20)
    np.testing.assert_allclose(
        clustering.centres_of(points, 100, np.random.default_rng(0)), at_once
    )


@pytest.mark.parametrize("distinct", [1, 90, 101, 2000])
def test_many_centres_are_nearly_as_good_part_by_part(monkeypatch, distinct):
    rng = np.random.default_rng(0)
    points = np.resize(rng.lognormal(size=(distinct, 4)).astype(np.float32), (2000, 4))

    def spread():
        centres = clustering.centres_of(points, 100, rng)
        assert centres.shape == (100, 4)
        return np.square(points - centres[clustering.nearest(points, centres)]).sum()

    at_once = spread()
    monkeypatch.setattr(clustering, "MOST_AT_ONCE", 20)
    assert spread() <= 1.25 * at_once + 1
