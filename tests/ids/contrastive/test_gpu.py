"""The GPU's path: on a GPU if there is one, and as far as a CPU can stand in for it."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from ids import cuda_graph, kernels
from ids.contrastive import pretrain
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.draws import Draws, Noise
from ids.contrastive.fast import pretrain as fast
from ids.contrastive.graph import HostGraph, View
from ids.contrastive.published import PUBLISHED
from ids.contrastive.views import ViewStreams, draw_views
from ids.dataset import prepare
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.shared_cache import LocalCache
from ids.training import train
from tests.recording import Recording
from tests.shortcut import loss_and_gradients

QUICK = ContrastiveConfig(epochs=12, width=16, positive="drop-nodes", negative="add-real-nodes")
CPU, GPU = torch.device("cpu"), torch.device("cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
VARIANTS = [{}, {"depth": 2}, {"protocol": "paper", "lr": 0.05}]


@pytest.fixture(scope="module")
def data():
    return prepare(read_flows(Traffic(flows=6000).frame()), QUICK)


@pytest.fixture
def without_numba(monkeypatch):
    monkeypatch.setattr(kernels, "serve", lambda device: False)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def streams(request, data, without_numba):
    """In float64, so that the order of sums does not show."""
    graph = HostGraph.of_flows(data.training.flows, torch.device(request.param))
    return ViewStreams(replace(graph, features=graph.features.double()), Noise(), "graph")


def trained(streams, config, seeds):
    found = pretrain.pretrain(streams, config, seeds, LocalCache(2**30))
    return [[each.losses, *each.encoder.parameters()] for each in found]


@pytest.mark.parametrize("settings", VARIANTS)
def test_stacked_seeds_train_as_each_does_alone(streams, settings):
    config = replace(QUICK, **settings)
    alone = [trained(streams, config, [seed])[0] for seed in (3, 1, 4)]
    torch.testing.assert_close(trained(streams, config, [3, 1, 4]), alone)


def stand_in_for_graphs(monkeypatch, graph):
    monkeypatch.setattr(cuda_graph, "_stream", Mock)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, **_: graph)


def assert_capture_changes_nothing(monkeypatch, streams, config, seeds):
    minimise = fast.minimise

    def run(capture):
        forced = lambda *args, **given: minimise(*args, **given | {"capture": capture})  # noqa: E731
        monkeypatch.setattr(fast, "minimise", forced)
        return trained(streams, config, seeds)

    torch.testing.assert_close(run(capture=True), run(capture=False))


def test_a_failed_capture_falls_back_to_plain_steps(streams, monkeypatch, caplog):
    if streams.graph.features.is_cpu:
        stand_in_for_graphs(monkeypatch, Mock())
    refusal = torch.AcceleratorError("CUDA error: operation not permitted when stream is capturing")
    monkeypatch.setattr(torch.cuda, "graph", capture := Mock(side_effect=refusal))
    assert_capture_changes_nothing(monkeypatch, streams, QUICK, [0])
    assert capture.call_count == 1 and "operation not permitted" in caplog.text


@pytest.mark.parametrize("settings", VARIANTS)
@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_a_captured_step_trains_as_a_plain_one(streams, monkeypatch, caplog, settings, seeds):
    config, graph = replace(QUICK, **settings), Recording()
    if streams.graph.features.is_cpu:
        stand_in_for_graphs(monkeypatch, graph)
    assert_capture_changes_nothing(monkeypatch, streams, config, seeds)
    assert "plain steps" not in caplog.text
    if streams.graph.features.is_cpu:
        assert graph.replays == config.epochs - cuda_graph.WARM_UP_CALLS
        assert not graph.waits()


@pytest.mark.parametrize("name", PUBLISHED)
def test_drawing_reads_from_the_device_once_for_a_run_of_views(streams, monkeypatch, name):
    draws = [Draws(seed, streams.graph.features.device, Noise()) for seed in range(20)]
    draw_views(streams.graph, name, 0.3, draws[:1])  # fills the graph's own caches
    reads, tolist = [], torch.Tensor.tolist
    monkeypatch.setattr(torch.Tensor, "tolist", lambda self: reads.append(1) or tolist(self))
    with Recording() as recording:
        views = draw_views(streams.graph, name, 0.3, draws)
    assert (len(reads), recording.waits()) == (1, [])
    assert len({tuple(tensor.shape for tensor in view.tensors) for view in views}) == 1


def test_a_wait_would_be_noticed(streams):
    draws = [Draws(0, streams.graph.features.device, Noise())]
    with Recording() as recording:
        draw_views(streams.graph, "drop-edges+perm-edges", 0.3, draws)
    assert recording.waits()


@pytest.mark.parametrize("device", [CPU, pytest.param(GPU, marks=needs_gpu)])
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("name", PUBLISHED)
def test_torchs_kernels_give_the_loss_and_gradients_of_numbas(
    data, monkeypatch, device, depth, name
):
    model = pretrain.initial_model(
        data.training.space.width, replace(QUICK, depth=depth), 0
    ).objective
    with monkeypatch.context() as patch:
        patch.setattr(kernels, "serve", lambda device: False)
        graph = HostGraph.of_flows(data.training.flows, device)
        (view,) = draw_views(graph, name, 0.3, [Draws(0, device, Noise())])
        found = loss_and_gradients(model.to(device), graph.view, view)
    expected = loss_and_gradients(
        model.cpu(),
        HostGraph.of_flows(data.training.flows, CPU).view,
        View(*(t.cpu() for t in view.tensors)),
    )
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5, check_device=False)


def test_each_seed_of_a_stack_is_reported_and_may_diverge(data, without_numba):
    results = train(replace(data), QUICK, range(10))
    assert [result.seed for result in results] == list(range(10))
    assert len({result.curves["loss"][-1] for result in results}) == 10
    diverged = train(replace(data), replace(QUICK, lr=1e30), [0, 1])
    assert [result.failure.startswith("diverged") for result in diverged] == [True, True]


@needs_gpu
def test_a_gpu_trains_as_well_as_the_cpu(data):
    config = replace(QUICK, negative="mask-edges", epochs=100)
    cpu, gpu = (
        np.mean([result.metrics["roc_auc"] for result in train(data, config, range(5), device)])
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, abs=0.05)
