from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ids.continual.buffer import fair_shares, flows_held, remember
from ids.continual.data import prepare
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.graph import FlowGraph
from ids.continual.nodes import Nodes


def buffers(data, config):
    """The buffer after each task, and the network that filled it."""
    network = FastFNGNN(initial_weights(data.space.width, config.width, 0))
    history = [()]
    for task in data.training:
        history.append(remember(history[-1], task, network, config, 0, "cpu"))
    return history[1:], network


@given(st.integers(0, 300), st.lists(st.integers(0, 100), min_size=1, max_size=6))
def test_shares_use_the_capacity_and_differ_only_where_flows_run_out(capacity, available):
    shares = np.array(fair_shares(capacity, available))
    assert shares.sum() == min(capacity, sum(available))
    assert (shares <= available).all()
    assert (shares[shares < available] >= shares.max() - 1).all()


@pytest.mark.parametrize("capacity", [3, 61, 200])
@pytest.mark.parametrize(("context", "cost"), [("none", 1), ("summary", 1), ("neighbours", 4)])
def test_capacity_is_shared_fairly_over_five_tasks(periods, quick, capacity, context, cost):
    config = replace(quick, buffer=capacity, context=context)
    history, _ = buffers(prepare(periods, config), config)
    assert [len(buffer) for buffer in history] == [1, 2, 3, 4, 5]
    for buffer in history:
        sizes = [len(memory) for memory in buffer]
        assert sum(sizes) <= flows_held(buffer, config) <= capacity
        assert sum(sizes) == capacity // cost
        assert max(sizes) - min(sizes) <= 1
        assert all(abs(2 * memory.attack.sum() - len(memory)) <= 1 for memory in buffer)


def test_a_memory_that_shrinks_keeps_the_samplers_favourites(two_tasks, quick):
    (_, (shrunk, _)), _ = buffers(two_tasks, quick)
    ((small,), _), _ = buffers(two_tasks, replace(quick, buffer=20))
    np.testing.assert_array_equal(shrunk.nodes().features, small.nodes().features)


def test_a_buffer_larger_than_a_label_gives_the_rest_to_the_other(two_tasks, quick):
    attacks = two_tasks.training[0].training.labels.attack.sum()
    ((memory,), _), _ = buffers(two_tasks, replace(quick, buffer=2 * attacks + 50))
    assert (memory.attack.sum(), (~memory.attack).sum()) == (attacks, attacks + 50)


@pytest.mark.parametrize("edges", ["source", "destination", "none"])
def test_a_summary_gives_a_flow_the_logit_it_had_in_its_whole_graph(two_tasks, quick, edges):
    ((memory,), _), network = buffers(two_tasks, replace(quick, edges=edges, sampler="random"))
    replayed = network.logits(FlowGraph(memory.nodes(), edges))[: len(memory)]
    np.testing.assert_allclose(replayed, memory.logits, atol=1e-5)


def test_sampled_neighbours_share_the_flows_source_and_count_as_flows(two_tasks, quick):
    config = replace(quick, context="neighbours")
    (buffer, _), _ = buffers(two_tasks, config)
    nodes = Nodes.of(two_tasks.training[0].training.flows)

    def sources(features):
        return set(nodes.source[(nodes.features == features).all(axis=1)])

    (memory,) = buffer
    assert flows_held(buffer, config) == len(memory.nodes()) > len(memory)
    for row, place in zip(*np.nonzero(memory.stands_for), strict=True):
        assert sources(memory.features[row]) & sources(memory.context[row, place])


def test_without_context_buffered_flows_are_joined_by_their_own_addresses(two_tasks, quick):
    ((memory,), _), _ = buffers(two_tasks, replace(quick, context="none"))
    graph = FlowGraph(memory.nodes(), "source")
    same_source = (memory.source[:, None] == memory.source).sum(axis=1) - 1
    assert same_source.any()
    np.testing.assert_array_equal(graph.degree[graph.group, 0], same_source)
