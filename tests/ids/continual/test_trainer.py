import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from torch.utils._python_dispatch import TorchDispatchMode

from ids.continual import method
from ids.continual.alpha import ALPHA_POLICIES
from ids.continual.config import ReplayConfig
from ids.continual.data import prepare, split_task
from ids.continual.samplers import SAMPLERS
from ids.errors import InputError
from ids.flows.read import read_flows
from ids.models import Model
from ids.training import train


def run(data, config, **settings):
    (result,) = train(data, replace(config, **settings), [0])
    return result.with_model() if result.with_model else result


def assert_same(one, other):
    assert (one.metrics, one.curves) == (other.metrics, other.curves)
    np.testing.assert_equal(one.model.arrays, other.model.arrays)


def test_metrics_are_those_of_the_saved_model_on_the_test_flows(periods, quick):
    result = run(prepare(periods[:3], quick), quick)
    model, metrics, caught = Model.of(result.model).trained, result.metrics, []
    for index, table in enumerate(periods[:3]):
        split = split_task(table, quick)
        held_out = table.take(split.held_out)
        truth, flagged = held_out.labels.attack[split.test], model.score(held_out)[1][split.test]
        f1 = f1_score(truth, flagged, average="macro")
        assert metrics[f"f1_task_{index + 1}"] == pytest.approx(f1)
        accuracy = result.details["accuracy_matrix"][-1][index]
        assert accuracy == pytest.approx(accuracy_score(truth, flagged))
        caught.extend(flagged[held_out.labels.classes[split.test] == "scan"])
    assert metrics["f1"] == pytest.approx(np.mean(result.details["f1_matrix"][-1]))
    assert result.details["recall_by_class"]["scan"] == pytest.approx(np.mean(caught))
    assert json.loads(json.dumps(result.details, allow_nan=False)) == result.details


@pytest.mark.parametrize("sampler", [*SAMPLERS, "condensed"])
def test_test_labels_change_nothing_that_is_learned_or_chosen(two_tasks, quick, sampler):
    def flip(held_out):
        attack = held_out.labels.attack ^ held_out.test
        return replace(held_out, labels=replace(held_out.labels, attack=attack))

    flipped = tuple(replace(task, held_out=flip(task.held_out)) for task in two_tasks.training)
    true, false = (
        run(data, quick, sampler=sampler)
        for data in (two_tasks, replace(two_tasks, training=flipped))
    )
    np.testing.assert_equal(true.model.arrays, false.model.arrays)
    assert true.metrics["val_f1"] == false.metrics["val_f1"]
    assert true.metrics["f1"] > 0.5 > false.metrics["f1"]


def test_the_first_task_is_shared_and_that_changes_no_result(two_tasks, quick, monkeypatch):
    cold = run(replace(two_tasks), quick)
    data, learned, learn = replace(two_tasks), [], method.learn
    monkeypatch.setattr(method, "learn", lambda *a: learned.append(a[1].name) or learn(*a))
    run(data, quick, strategy="joint")
    run(data, quick, sampler="random", alpha="0.9", distillation=1)
    assert_same(run(data, quick), cold)
    assert learned.count(data.training[0].name) == 1


@pytest.mark.parametrize("change", [{"edges": "either"}, {"epochs": 3}, {"lr": 0.1}, {"width": 4}])
def test_trials_that_disagree_on_the_first_task_do_not_share_it(two_tasks, quick, change):
    run(two_tasks, quick)
    assert_same(run(two_tasks, quick, **change), run(replace(two_tasks), quick, **change))


def test_seeds_do_not_share_the_first_task(two_tasks, quick):
    results = train(two_tasks, replace(quick, epochs=1), range(4))
    assert len({result.curves["loss"][0] for result in results}) == 4


@pytest.mark.filterwarnings("error")
def test_read_only_data_from_another_process_gives_the_same_result(two_tasks, quick):
    arrays = []
    pickled = pickle.dumps(two_tasks, protocol=5, buffer_callback=arrays.append)
    arrived = pickle.loads(pickled, buffers=[bytes(array) for array in arrays])
    assert not arrived.training[0].training.flows.features.flags.writeable
    before = torch.get_rng_state(), np.random.get_state()[1]
    assert_same(run(arrived, quick, sampler="k-means"), run(two_tasks, quick, sampler="k-means"))
    assert torch.equal(before[0], torch.get_rng_state())
    np.testing.assert_array_equal(before[1], np.random.get_state()[1])


def test_an_empty_buffer_is_fine_tuning(two_tasks, quick):
    finetuned = run(two_tasks, quick, strategy="finetune")
    assert_same(run(two_tasks, quick, buffer=0), finetuned)
    assert finetuned.metrics["buffer_bytes"] == 0 < run(two_tasks, quick).metrics["buffer_bytes"]


@pytest.mark.parametrize("context", ["none", "summary", "neighbours"])
@pytest.mark.parametrize("buffer", [1, 10**6])
def test_a_task_with_one_label_and_any_buffer_size_trains(periods, quick, context, buffer):
    benign = periods[0].take(np.flatnonzero(~periods[0].labels.attack))
    data = prepare([benign, *periods[1:3]], quick)
    result = run(data, quick, buffer=buffer, context=context, edges="either", epochs=30)
    assert result.details["accuracy_matrix"][0][0] == 1
    assert np.isfinite(list(result.metrics.values())).all()
    assert result.metrics["buffer_flows"] <= buffer


def test_flows_without_addresses_need_edges_none(periods, quick):
    data = prepare([periods[0], replace(periods[1], hosts=None)], quick)
    with pytest.raises(InputError, match=r"no source and destination addresses.*edges=none"):
        run(data, quick)
    assert run(data, quick, edges="none").metrics["f1"] > 0.6


def test_a_seed_that_diverges_becomes_a_failed_result(two_tasks, quick):
    assert run(two_tasks, quick, lr=1e30).failure.startswith("diverged: the loss on")


class CountReads(TorchDispatchMode):
    """Counts the operations that would make the host wait for a GPU."""

    reads = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.reads += operation.name() in ("aten::_local_scalar_dense", "aten::nonzero")
        return operation(*args, **kwargs or {})


def test_no_value_is_read_back_inside_an_epoch(two_tasks, quick, monkeypatch):
    def reads(epochs, alpha):
        with CountReads() as counter:
            run(two_tasks, quick, epochs=epochs, alpha=alpha, edges="either", distillation=1)
        return counter.reads

    monkeypatch.setitem(ALPHA_POLICIES, "reading", lambda epoch: min(epoch.new_loss.item(), 1))
    assert reads(2, "adaptive") == reads(5, "adaptive") < reads(5, "reading")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_gpu_and_cpu_agree(two_tasks, quick):
    config = replace(quick, sampler="random", edges="either", alpha="adaptive")
    cpu, gpu = (train(two_tasks, config, [0], device)[0] for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.curves["loss"], cpu.curves["loss"], rtol=1e-3)


@pytest.mark.parametrize("order", [1, -1])
def test_replay_cures_the_forgetting_of_real_traffic(real_flows, order):
    files = ("cicids2017-web-attacks.zip", "unsw-nb15-head.csv")[::order]
    config = ReplayConfig(space="shared")  # the protocol alone would keep most of the CIC task
    data = prepare([read_flows(real_flows / file) for file in files], config)
    assert run(data, config, strategy="finetune").metrics["forgetting"] > 30
    assert run(data, config).metrics["forgetting"] < 11
