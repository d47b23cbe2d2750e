from dataclasses import replace

import numpy as np
import pytest
import torch

from ids.continual.buffer import bytes_held, flows_held
from ids.continual.config import ReplayConfig
from ids.continual.data import prepare
from ids.continual.drawing import Draws
from ids.continual.fast import FastFNGNN
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.training import train
from tests.ids.continual.test_buffer import buffers


@pytest.fixture(scope="module")
def condensed(quick):
    return replace(quick, sampler="condensed")


@pytest.mark.parametrize("edges", ["source", "either", "none"])
@pytest.mark.parametrize("capacity", [3, 61])
def test_it_has_no_more_rows_or_bytes_than_the_papers_buffer(periods, condensed, capacity, edges):
    config = replace(condensed, buffer=capacity, edges=edges)
    data = prepare(periods, config)
    papers, _ = buffers(data, replace(config, sampler="mean-of-feature"))
    for ours, theirs in zip(buffers(data, config)[0], papers, strict=True):
        assert flows_held(ours, config) == capacity
        assert bytes_held(ours) <= bytes_held(theirs)


def test_merging_keeps_the_count_mean_and_variance_of_each_label(periods, condensed):
    data = prepare(periods, condensed)
    first, training = buffers(data, condensed)[0][-1][0], data.training[0].training
    assert len(first) == 8
    for label in (False, True):
        real, rows = training.flows.features[training.labels.attack == label], first.attack == label
        centres, flows = first.centres[rows, 0], first.flows[rows]
        mean = np.average(centres, axis=0, weights=flows)
        variance = np.square(centres - mean).mean(axis=1) + first.spread[rows, 0] ** 2
        assert flows.sum() == len(real)
        np.testing.assert_allclose(mean, real.mean(axis=0), atol=1e-4)
        assert np.average(variance, weights=flows) == pytest.approx(real.var(axis=0).mean(), 0.01)


def test_no_context_is_drawn_twice(two_tasks, condensed):
    ((clusters,), _), network = buffers(two_tasks, replace(condensed, buffer=2))
    draws = Draws([clusters], network, 0, "cpu")
    inputs = torch.cat([draws.draw()[0].inputs for _ in range(2)])
    contexts = inputs.chunk(2, dim=1)[1]
    contexts = contexts[contexts.any(dim=1)]
    assert len(contexts.unique(dim=0)) == len(contexts) > 500


def test_a_drawn_flow_that_the_teacher_labels_otherwise_has_no_loss(two_tasks, condensed):
    ((clusters,), _), network = buffers(two_tasks, condensed)
    attacks = [replace(clusters, attack=np.ones(len(clusters), bool))]

    def loss(bias):
        teacher = FastFNGNN(network.weights() | {"head_bias": np.float32([bias])})
        return Draws(attacks, teacher, 0, "cpu").loss(network).item()

    assert loss(-1000) == 0 < loss(1000)


def test_auto_is_the_papers_alpha_unless_the_buffer_is_condensed(two_tasks, quick, condensed):
    assert quick.described() == replace(quick, alpha="paper").described()
    assert condensed.described() == replace(condensed, alpha="per-task", context="none").described()
    (result,) = train(two_tasks, replace(condensed, alpha="represented"), [0])
    first, second = (len(task.training.flows) for task in two_tasks.training)
    assert result.curves["alpha"][-1][1] == pytest.approx(second / (first + second))


@pytest.mark.parametrize("buffer", [1, 10**6])
def test_a_task_with_one_label_and_any_buffer_size_trains(periods, condensed, buffer):
    benign = periods[0].take(np.flatnonzero(~periods[0].labels.attack))
    data = prepare([benign, *periods[1:3]], condensed)
    (result,) = train(data, replace(condensed, buffer=buffer), [0])
    assert np.isfinite(list(result.metrics.values())).all()
    assert 0 < result.metrics["buffer_flows"] <= buffer


def test_twenty_rows_keep_what_fine_tuning_forgets():
    config = ReplayConfig(sampler="condensed", buffer=20, cut="class")
    data = prepare([read_flows(Traffic(4000, attack_share=0.2).frame())], config)
    ours, finetuned = (
        train(data, each, [0])[0].metrics for each in (config, replace(config, buffer=0))
    )
    assert ours["f1"] > finetuned["f1"] + 0.05
    assert ours["forgetting"] < finetuned["forgetting"] / 2
