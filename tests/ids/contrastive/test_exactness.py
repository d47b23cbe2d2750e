"""The model on hosts and pairs against the paper's model on edges."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import plain_views
from benchmarks.plain_views import EdgeList
from ids import kernels
from ids.contrastive.augmentations import AUGMENTATIONS
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.draws import PAPER_NOISE, Draws, Noise
from ids.contrastive.edits import Add, DropEdges, DropHosts, Edges, Mask, Shuffle
from ids.contrastive.fast import blocks
from ids.contrastive.fast.encoder import halves
from ids.contrastive.fast.pretrain import minimise
from ids.contrastive.graph import HostGraph
from ids.contrastive.pretrain import initial_model, pretrain
from ids.contrastive.published import PUBLISHED
from ids.contrastive.views import ViewStreams, draw_views
from ids.errors import InputError
from ids.flows.encoded import Flows
from ids.shared_cache import LocalCache
from tests.shortcut import loss_and_gradients

CPU = torch.device("cpu")
WIDTH = 3


class RowByRowDraws(Draws):
    """Draws noise for every edge, and makes the shortcut's sums of those very rows."""

    def __init__(self, seed, receivers=None):
        super().__init__(seed, CPU, PAPER_NOISE)
        self.receivers, self.rows = receivers, None

    def noise(self, rows, width):
        self.rows = torch.randn(rows, width, generator=self.generator, dtype=torch.float64)
        return self.rows

    def noise_sums(self, counts, width):
        assert counts.tolist() == torch.bincount(self.receivers, minlength=len(counts)).tolist()
        rows = self.noise(len(self.receivers), width)
        return rows.new_zeros(len(counts), width).index_add(0, self.receivers, rows)


def draw_view(graph, name, rate, draws):
    return draw_views(graph, name, rate, [draws])[0]


def multigraph(seed, hosts, edges):
    """Parallel edges and self-loops abound, and the last host has no edge."""
    generator = torch.Generator().manual_seed(seed)
    source, destination = torch.randint(hosts - 1, (2, edges), generator=generator)
    features = torch.randn(edges, WIDTH, generator=generator, dtype=torch.float64)
    return HostGraph.of(
        hosts, source, destination, features, torch.arange(edges, dtype=torch.int32)
    )


def both_views(graph, name, rate, seed):
    draws, plain = RowByRowDraws(seed), None
    while not plain:
        plain = EdgeList.of(graph)
        for step in name.split("+"):
            draws.rows = None
            plain = plain_views.augment(plain, step, rate, draws) if plain else plain
    receivers = None
    if draws.rows is not None:
        noisy = (plain.features[:, None] == draws.rows).all(2).any(1)
        receivers = plain.destination[noisy]
    return draw_view(graph, name, rate, RowByRowDraws(seed, receivers)), plain


def model_of(seed, depth=1):
    return initial_model(WIDTH, ContrastiveConfig(width=5, depth=depth), seed).objective.double()


def assert_same_loss_and_gradients(model, positives, negatives):
    loss, gradients = loss_and_gradients(model, positives[0], negatives[0])
    plain = model(positives[1].data(), negatives[1].data())
    expected = torch.autograd.grad(plain, list(model.parameters()))
    torch.testing.assert_close((loss, *gradients), (plain, *expected), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", PUBLISHED)
@given(
    seed=st.integers(0, 2**31),
    hosts=st.integers(3, 12),
    edges=st.integers(1, 150),
    rate=st.sampled_from([0.1, 0.3, 0.9, 1.0]),
    depth=st.integers(1, 3),
)
def test_loss_and_gradients_equal_those_on_edges(name, seed, hosts, edges, rate, depth):
    graph, model = multigraph(seed, hosts, edges), model_of(seed, depth)
    augmented, plain = both_views(graph, name, rate, seed + 1), (graph.view, EdgeList.of(graph))
    assert_same_loss_and_gradients(model, augmented, plain)
    assert_same_loss_and_gradients(model, plain, augmented)


@pytest.mark.parametrize("first", PUBLISHED)
@pytest.mark.parametrize("second", ["perm-edges", "drop-nodes", "add-real-edges"])
def test_a_chain_is_its_steps_in_turn(first, second):
    graph = multigraph(1, 9, 120)
    chained = both_views(graph, f"{first}+{second}", 0.3, 2)
    assert_same_loss_and_gradients(model_of(0), chained, (graph.view, EdgeList.of(graph)))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("block_hosts", [1, 4, 9, 10])
def test_blocks_of_hosts_change_nothing(monkeypatch, depth, block_hosts):
    monkeypatch.setattr(blocks, "BLOCK_HOSTS", block_hosts)
    graph = multigraph(2, 9, 120)
    views = (both_views(graph, name, 0.3, 2) for name in ("perm-edges", "add-real-nodes"))
    assert_same_loss_and_gradients(model_of(0, depth), *views)


@pytest.mark.parametrize("depth", [1, 2])
def test_large_float32_products_give_the_gradients_of_float64(monkeypatch, depth):
    monkeypatch.setattr("ids.matmul.FEWEST_TERMS", 0)
    monkeypatch.setattr("ids.contrastive.fast.arrays._FEW_TERMS", 0)
    graph, model = multigraph(2, 9, 120), model_of(0, depth)
    narrow = replace(graph, features=graph.features.float())
    found = []
    for each in (graph, narrow):
        negative = draw_view(each, "perm-all-edges", 0, Draws(1, CPU, Noise()))
        found.append(loss_and_gradients(model.to(each.features), each.view, negative))
    torch.testing.assert_close(*found, rtol=0, atol=1e-5, check_dtype=False)


@pytest.mark.parametrize("numba", [True, False])
@pytest.mark.parametrize("width", [1, 39, 131])
def test_rows_are_added_as_indexing_adds_them(monkeypatch, numba, width):
    monkeypatch.setattr(kernels, "serve", lambda device: numba)
    monkeypatch.setattr(kernels, "_GPU_BLOCK_VALUES", 64 * width)
    generator = torch.Generator().manual_seed(0)
    x, weights = torch.randn(50, width, generator=generator), torch.rand(200, generator=generator)
    rows, to, away = torch.randint(50, (3, 200), generator=generator)
    terms = x[rows].double() * weights[:, None]
    expected = terms.new_ones(50, width).index_add(0, to, terms).index_add(0, away, -terms)
    found = kernels.add_rows(terms.new_ones(50, width), x, rows, to, weights, away)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 2])
def test_the_usual_width_in_float32_gives_the_gradients_of_float64(monkeypatch, depth):
    monkeypatch.setattr(blocks, "BLOCK_HOSTS", 7)
    graph, found = multigraph(2, 20, 120), []
    model = initial_model(WIDTH, ContrastiveConfig(depth=depth), 0).objective
    for each in (graph, replace(graph, features=graph.features.float())):
        negative = draw_view(each, "add-real-nodes", 0.3, Draws(1, CPU, Noise()))
        found.append(loss_and_gradients(model, each.view, negative))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5, check_dtype=False)


def test_embeddings_equal_those_on_edges():
    graph, model = multigraph(3, 8, 60), model_of(3, depth=2)
    first, second = halves(model.encoder, graph.view)
    plain = model.encoder(graph.data())
    torch.testing.assert_close(first[graph.source] + second[graph.destination], plain)


@pytest.mark.parametrize("keep_lowest", [False, True])
def test_training_follows_adam_on_edges(keep_lowest):
    graph, fast, plain = multigraph(4, 8, 90), model_of(4), model_of(4)
    views = [
        (both_views(graph, "drop-nodes", 0.3, epoch), both_views(graph, "perm-edges", 0.3, epoch))
        for epoch in range(25)
    ]
    optimiser, history = torch.optim.Adam(plain.parameters(), lr=0.05), []
    for positive, negative in views:
        loss = plain(positive[1].data(), negative[1].data())
        history.append((loss.item(), [w.detach().clone() for w in plain.parameters()]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    losses = minimise(fast, ((p[0], n[0]) for p, n in views), len(views), 0.05, keep_lowest)

    np.testing.assert_allclose(losses, [loss for loss, _ in history], atol=1e-8)
    lowest = min(history, key=lambda entry: entry[0])[1]
    expected = lowest if keep_lowest else list(plain.parameters())
    torch.testing.assert_close(list(fast.parameters()), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("settings", [{}, {"depth": 2}, {"protocol": "paper"}])
def test_the_papers_loop_on_edges_trains_the_encoder_that_the_fast_path_trains(
    settings, monkeypatch
):
    pair = {"positive": "drop-edges+add-real-edges", "negative": "perm-edges"}
    config = ContrastiveConfig(width=5, epochs=20, lr=0.05, **pair, **settings)
    streams = ViewStreams(multigraph(4, 8, 90), Noise(), "graph")
    trained = pretrain(streams, config, [3], LocalCache(0))
    monkeypatch.setattr(ContrastiveConfig, "takes_fast_path", False)
    trained += pretrain(streams, config, [3], LocalCache(0))
    fast, plain = ((each.losses, *each.encoder.parameters()) for each in trained)
    torch.testing.assert_close(fast, plain, rtol=0, atol=1e-7)


@pytest.mark.parametrize("edit", [DropEdges, Mask, Shuffle])
def test_an_edge_that_a_plug_in_names_twice_is_edited_once(monkeypatch, edit):
    graph, views = multigraph(7, 6, 40), []
    for edges in ([3, 3, 3, 3, 5, 9], [3, 5, 9]):
        monkeypatch.setitem(AUGMENTATIONS, "mine", lambda *_, e=edges: edit(torch.tensor(e)))
        views.append(draw_view(graph, "mine", 0.3, Draws(0, CPU, Noise())).tensors)
    torch.testing.assert_close(*views)


def test_a_flow_is_an_edge_in_both_directions():
    features = np.array([[1.0], [2.0], [4.0]], np.float32)
    flows = Flows.of(features, np.array([7, 7, 9]), np.array([9, 9, 3]))
    graph = HostGraph.of_flows(flows, CPU)
    ends = flows.hosts[torch.stack([graph.source, graph.destination]).numpy()].T.tolist()
    assert ends == [[7, 9], [9, 7], [7, 9], [9, 7], [9, 3], [3, 9]]
    means = dict(zip(flows.hosts.tolist(), graph.view.means[:, 0].tolist(), strict=True))
    assert means == pytest.approx({7: 1.5, 9: 7 / 3, 3: 4})


@pytest.mark.parametrize("noise", [Noise(), PAPER_NOISE])
@pytest.mark.parametrize("rows", [1, 30])
def test_one_gaussian_row_is_distributed_as_a_sum_of_many(noise, rows):
    shortcut = Draws(0, CPU, noise).noise_sums(torch.full((4000,), rows), 1).flatten()
    summed = np.random.default_rng(0).normal(noise.mean, noise.deviation, (4000, rows)).sum(1)
    assert stats.ks_2samp(shortcut.numpy(), summed).pvalue > 0.01


@pytest.mark.parametrize(
    ("draw", "outcomes"),
    [
        (lambda draws: draws.shuffled(torch.arange(4)), 24),
        (lambda draws: draws.subset(6, 3), 20),
        (lambda draws: draws.integers(3, 3), 27),
        (lambda draws: torch.cat([draws.integers(5, 1), draws.integers(5, 1)]), 25),
    ],
)
def test_every_outcome_of_a_draw_is_equally_likely(draw, outcomes):
    drawn = np.array([draw(Draws(seed, CPU, Noise())).numpy() for seed in range(4000)])
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == outcomes
    assert stats.chisquare(counts).pvalue > 0.001


def test_sums_of_millions_of_rows_stay_precise():
    zeros = torch.zeros(3_000_000, dtype=torch.int32)
    total = kernels.sum_rows(torch.tensor([[0.37]]), zeros, zeros, 1)
    assert total.item() == pytest.approx(0.37 * len(zeros), rel=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_view_leaves_its_graph_alone(name):
    graph, untouched = multigraph(5, 6, 200), multigraph(5, 6, 200)
    for augmentation in (name, f"{name}+{name}"):
        draw_view(graph, augmentation, 0.3, Draws(0, CPU, Noise()))
    for part in ("edge_features", "destination", "host_sums", "pair_counts", "pair_sums"):
        assert torch.equal(getattr(graph, part), getattr(untouched, part))


def test_an_empty_view_is_drawn_again():
    ends = torch.tensor([0]), torch.tensor([1])
    graph = HostGraph.of(10, *ends, torch.ones(1, 2), torch.zeros(1, dtype=torch.int32))
    views = draw_views(graph, "drop-nodes", 0.9, [Draws(seed, CPU, Noise()) for seed in range(10)])
    assert [view.weights.sum() for view in views] == [1] * 10


def test_views_are_fresh_and_independent():
    streams, cache = ViewStreams(multigraph(6, 8, 100), Noise(), "graph"), LocalCache(2**30)
    keys = [("positive", 30, 0), ("negative", 30, 0), ("positive", 50, 0), ("positive", 30, 1)]
    means = [
        view.means
        for role, rate, seed in keys
        for view in streams.stream(role, "perm-edges", rate, seed, 70, cache)
    ]
    assert len(torch.stack(means).unique(dim=0)) == 70 * len(keys)


@pytest.mark.parametrize("name", [*PUBLISHED, "drop-edges+add-real-edges"])
@pytest.mark.parametrize("hosts", [5, 30])  # whether added edges are counted by pair, or listed
def test_the_cache_changes_no_view(name, hosts):
    streams, roomy = ViewStreams(multigraph(6, hosts, 100), Noise(), "graph"), LocalCache(2**30)

    def views(cache, epochs=140):
        return [view.tensors for view in streams.stream("positive", name, 30, 0, epochs, cache)]

    expected = views(LocalCache(0))
    torch.testing.assert_close(views(roomy, 70), expected[:70], rtol=0, atol=0)
    for cache in (roomy, roomy, LocalCache(60 * 100 * expected[0][0].nbytes)):
        torch.testing.assert_close(views(cache), expected, rtol=0, atol=0)


def test_a_second_trial_draws_only_what_the_cache_had_no_room_for(monkeypatch):
    drawn, graph = [], multigraph(6, 8, 100)
    monkeypatch.setitem(AUGMENTATIONS, "counted", lambda *_: drawn.append(1) or Shuffle())
    streams = ViewStreams(graph, Noise(), "graph")
    monkeypatch.setattr(streams, "_size_of_a_row", lambda first: 5000)
    cache = LocalCache(150 * 5000, seeds=1)
    for _ in range(2):
        drawn.clear()
        assert len(list(streams.stream("negative", "counted", 30, 0, 200, cache))) == 200
    assert len(drawn) == 200 - 128


def test_an_augmentation_can_be_written_over_edges(monkeypatch):
    def reverse(graph, rate, draws):
        return Edges(graph.destination, graph.source, 2 * graph.edge_features)

    monkeypatch.setitem(AUGMENTATIONS, "reverse", reverse)
    monkeypatch.setitem(AUGMENTATIONS, "broken", lambda g, *_: Edges(g.source, g.source, g.pairs))
    graph, draws = multigraph(7, 6, 40), Draws(0, CPU, Noise())
    plain = EdgeList.of(graph)
    turned = EdgeList(graph.hosts, plain.destination, plain.source, 2 * plain.features)
    views = draw_view(graph, "reverse", 0.3, draws), turned
    assert_same_loss_and_gradients(model_of(0), views, (graph.view, plain))
    with pytest.raises(InputError, match="features of shape"):
        draw_view(graph, "broken", 0.3, draws)


@pytest.mark.parametrize(
    "slip",
    [
        lambda graph, draws: Shuffle(draws.subset(graph.edges, graph.edges + 1)),
        lambda graph, draws: Shuffle(draws.integers(0, 3)),
        lambda graph, draws: DropEdges(torch.tensor([-1])),
        lambda graph, draws: DropHosts(torch.tensor([graph.hosts])),
        lambda graph, draws: Add(graph.source, graph.destination + graph.hosts, None),
        lambda graph, draws: Add(graph.source[:2], graph.destination[:2], torch.arange(9)),
    ],
)
def test_a_plug_ins_slip_is_refused_before_a_kernel_meets_it(monkeypatch, slip):
    monkeypatch.setitem(AUGMENTATIONS, "slip", lambda graph, rate, draws: slip(graph, draws))
    with pytest.raises(InputError):
        draw_view(multigraph(7, 6, 40), "slip", 0.3, Draws(0, CPU, Noise()))


def test_shuffling_a_matrix_keeps_its_rows():
    rows = torch.arange(40.0).view(20, 2)
    shuffled = Draws(0, CPU, Noise()).shuffled(rows).tolist()
    assert sorted(shuffled) == rows.tolist() != shuffled
