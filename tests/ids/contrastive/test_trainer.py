import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ids import training
from ids.contrastive.config import CONTROLS, ContrastiveConfig
from ids.errors import InputError
from ids.evaluation.metrics import intervals
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.table import Labels
from ids.shared_cache import LocalCache
from ids.training import train

QUICK = ContrastiveConfig(epochs=15, width=16, split="random")


def prepare(table, config):
    return training.prepare([table], config)


@pytest.fixture(scope="module")
def table():
    return read_flows(Traffic(flows=6000).frame())


@pytest.fixture(scope="module")
def data(table):
    return prepare(table, QUICK)


def test_a_seed_gives_the_same_numbers_whatever_ran_before(table, data):
    config = replace(QUICK, positive="drop-edges", negative="add-rand-edges")
    together = train(data, config, [0, 1])
    (alone,) = train(prepare(table, config), config, [1])
    assert replace(alone, seconds=0) == replace(together[1], seconds=0)
    assert together[0].curves != together[1].curves


def test_two_splits_that_share_a_cache_share_no_view(table, data):
    config, cache = replace(QUICK, split_seed=1), LocalCache(2**30)
    other = prepare(table, config)
    train(data, QUICK, [0], cache=cache)
    shared, alone = (train(other, config, [0], cache=each)[0] for each in (cache, LocalCache(0)))
    assert shared.curves == alone.curves


def test_training_lowers_the_loss_and_the_task_is_not_trivial(data):
    (result,) = train(data, replace(QUICK, epochs=150), [0])
    losses = [loss for _, loss in result.curves["loss"]]
    assert len(losses) == 100
    assert np.mean(losses[-10:]) < 0.7 * losses[0]
    assert 0.55 < result.metrics["f1"] < 0.99


def test_a_diverged_seed_is_a_result_with_its_reason(data):
    results = train(data, replace(QUICK, lr=1e30), [0, 1])
    assert [result.failure.startswith("diverged") for result in results] == [True, True]


@pytest.mark.parametrize("sees", ["hosts", "flow", "both"])
@pytest.mark.parametrize("pooling", ["none", "both"])
def test_each_input_and_pooling_detects(data, sees, pooling):
    config = replace(QUICK, sees=sees, pooling=pooling, detector="nearest-neighbour")
    (result,) = train(data, config, [0])
    (ceiling,) = train(data, replace(config, control="pair-ceiling"), [0])
    assert result.metrics["roc_auc"] > 0.6
    assert bool(result.curves) == (sees != "flow")
    if sees == "hosts":
        assert result.metrics["f1"] <= ceiling.metrics["f1"] < 1


def test_the_rule_control_flags_sources_that_attacked_in_training(table, data):
    (result,) = train(data, replace(QUICK, control="known-sources"), [0])
    attackers = np.unique(table.hosts.source[table.labels.attack])
    sources = data.held_out.flows.hosts[data.held_out.flows.source]
    benign = data.held_out.test & data.held_out.labels.benign
    assert result.metrics["fpr"] == pytest.approx(np.isin(sources[benign], attackers).mean())
    assert set(result.details["recall_by_class"].values()) == {1.0}


@pytest.mark.parametrize("control", CONTROLS)
def test_a_control_does_not_depend_on_what_it_calls_unused(data, control):
    config = replace(QUICK, control=control)
    other = replace(config, positive="drop-nodes", epochs=3, lr=0.5)
    assert config.described() == other.described()
    assert train(data, config, [0])[0].metrics == train(data, other, [0])[0].metrics


def test_the_papers_protocol_chooses_on_the_flows_that_it_scores(table):
    config = replace(QUICK, protocol="paper", features="paper")
    data = prepare(table, config)
    np.testing.assert_allclose(np.linalg.norm(data.training.flows.features, axis=1), 1, rtol=1e-5)
    (result,) = train(data, config, [0])
    assert result.metrics["val_f1"] == result.metrics["f1"]


def test_the_test_sets_noise_counts_pairs_and_not_flows(data):
    labels, pair = data.held_out.labels, data.held_out.flows.flow_pair
    wrong_pairs = pair % 5 == 0
    scattered = np.random.default_rng(0).permutation(wrong_pairs)
    widths = [
        np.ptp(intervals(labels.attack ^ w, labels, pair)["f1"]) for w in (wrong_pairs, scattered)
    ]
    assert widths[0] > widths[1] > 0


@pytest.mark.parametrize("attack", [False, True])
def test_one_class_is_refused(table, attack):
    labels = Labels(np.full(len(table), attack), pd.Categorical(["x"] * len(table)))
    with pytest.raises(InputError, match="one class only"):
        prepare(replace(table, labels=labels), QUICK)


def test_the_trainers_import_nothing_of_the_system():
    program = (
        "import sys, ids.contrastive.method, ids.continual.method, ids.models, ids.flows.read\n"
        "print({'sweeps', 'ray', 'mlflow', 'optuna', 'pydantic'} & set(sys.modules))"
    )
    found = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[3])
    assert found.strip() == b"set()"


def test_the_baseline_pair_detects_real_attacks(real_flows):
    config = ContrastiveConfig(split="random")
    results = train(
        prepare(read_flows(real_flows / "unsw-nb15-head.csv"), config), config, range(3)
    )
    assert np.mean([result.metrics["f1"] for result in results]) >= 0.88


@pytest.mark.parametrize("name", ["nf-cicids2018-v3-sample.csv", "nf-bot-iot-v2-sample.csv.gz"])
@pytest.mark.parametrize("protocol", [{}, {"protocol": "paper", "features": "paper"}])
def test_real_netflow_gives_finite_results(real_flows, name, protocol):
    config = replace(QUICK, **protocol)
    (result,) = train(prepare(read_flows(real_flows / name), config), config, [0])
    assert result.failure is None
    assert np.isfinite(list(result.metrics.values())).all()
