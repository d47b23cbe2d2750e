from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import sweeps
from ids.contrastive.config import ContrastiveConfig
from ids.evaluation.metrics import Scores
from ids.evaluation.thresholds import best_across
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.flows.table import UNLABELLED, Labels
from ids.models import Model
from ids.training import prepare, train

QUICK = ContrastiveConfig(epochs=5, width=8)


@pytest.fixture(scope="module")
def table():
    table = read_flows(Traffic(8000, attack_share=0.3).frame())
    return replace(table, time=np.arange(len(table), dtype=float))


@pytest.fixture(scope="module")
def data(table):
    return prepare([table], QUICK)


def parts(conditions):
    """(rows, whether each is an attack) of each condition."""
    tally = conditions.tally
    rows = {name: np.flatnonzero(tally // 2 == n) for n, name in enumerate(conditions.names)}
    return {name: (own, tally[own] % 2 == 1) for name, own in rows.items()}


def noisy_scores(conditions):
    noise = np.random.default_rng(0).normal(size=len(conditions.flows))
    return (conditions.tally % 2 + noise / 2).round(2)


def test_each_condition_is_what_it_is_called(data):
    conditions = data.held_out.test_conditions
    found = parts(conditions)
    odds = {name: attack.sum() / (~attack).sum() for name, (_, attack) in found.items()}
    plain = odds["as held out"]
    assert odds["benign flows alone"] == 0
    assert odds["far more attacks"] == pytest.approx(10 * plain, rel=0.1)
    assert odds["far fewer attacks"] == pytest.approx(plain / 10, rel=0.1)
    assert np.bincount(conditions.flows.source[found["short windows"][0]]).max() <= 100
    means = {name: conditions.flows.features[rows].mean(0) for name, (rows, _) in found.items()}
    moved = {name: np.abs(mean - means["as held out"]).max() for name, mean in means.items()}
    assert min(moved[f"other mix {n}"] for n in (1, 2, 3)) > 0.2 > moved["short windows"]
    sources = [set(conditions.flows.source[rows]) for rows, _ in found.values()]
    assert sum(map(len, sources)) == len(set().union(*sources))


def test_real_new_hosts_make_their_condition(table):
    hosts, late = table.hosts, np.arange(len(table)) % 5 == 0
    late[:5600] = False
    source = np.where(late, len(hosts.names), hosts.source).astype(np.int32)
    joined = replace(hosts, names=np.append(hosts.names, "new"), source=source)
    conditions = prepare([replace(table, hosts=joined)], QUICK).held_out.test_conditions
    rows, _ = parts(conditions)["new hosts"]
    assert set(conditions.flows.hosts[conditions.flows.source[rows]]) == {len(hosts.names)}


def test_no_test_flow_is_in_a_validation_condition(table):
    marked = np.zeros(len(table), np.float32)
    split = split_flows(table, QUICK)
    marked[split.held_out[split.test]] = 100
    held_out = prepare([replace(table, features=table.features | {"mark": marked})], QUICK).held_out
    assert not held_out.validation_conditions.flows.features[:, -1].any()
    assert held_out.test_conditions.flows.features[:, -1].all()


@pytest.mark.parametrize("max_fpr", [1, 0.02, 0])
def test_the_threshold_is_the_best_of_all_that_keep_to_the_budget(data, max_fpr):
    conditions = data.held_out.validation_conditions
    scores, found = noisy_scores(conditions), parts(conditions).values()

    def judged(threshold):
        flags = [(scores[rows] > threshold, attack) for rows, attack in found]
        if max(flagged[~attack].mean() for flagged, attack in flags) > max_fpr:
            return 0
        return np.mean([f1_score(a, f, labels=np.unique(a), average="macro") for f, a in flags])

    choice = best_across(conditions, Scores(np.stack([-scores, scores])), max_fpr)
    assert choice.variant == 1
    assert choice.score == pytest.approx(judged(choice.threshold))
    assert choice.score >= max(map(judged, np.arange(0.2, 2.2, 0.07))) - 1e-9


def test_what_is_expected_is_what_the_saved_model_scores_on_each_condition(data):
    result = train(data, QUICK, [0])[0].with_model()
    model, conditions = Model.of(result.model).trained, data.held_out.test_conditions
    f1, fpr = [], []
    for rows, attack in parts(conditions).values():
        flagged = model.scorer.scores(conditions.flows.apart([rows])).by_flow() > model.threshold
        f1.append(f1_score(attack, flagged, labels=np.unique(attack), average="macro"))
        fpr.append(flagged[~attack].mean())
    assert result.metrics["expected_f1"] == pytest.approx(np.mean(f1))
    assert result.metrics["expected_fpr"] == pytest.approx(np.mean(fpr))
    assert result.metrics["worst_fpr"] == pytest.approx(max(fpr))


@pytest.mark.parametrize("settings", [{}, {"method": "replay", "cut": "time", "tasks": 2}])
def test_unlabelled_flows_are_not_taken_for_benign(table, settings):
    """Half of the attacks have no label. Learnt as benign they would be missed, or false alarms."""
    hidden = (np.arange(len(table)) % 2 == 0) & table.labels.attack
    classes = pd.Categorical(np.where(hidden, UNLABELLED, table.labels.classes))
    partly = replace(table, labels=Labels(table.labels.attack & ~hidden, classes))
    model = sweeps.train(
        partly, epochs=100, lr=0.01, **settings or {"sees": "flow", "detector": "nearest-neighbour"}
    )
    flagged = model.score(table)["attack"].to_numpy()
    assert flagged[hidden].mean() > 0.5
    assert model.origin["metrics"]["fpr"] < 0.1


@pytest.mark.parametrize(("flows", "attacks"), [(2000, 100), (100_000, 10)])
def test_flagging_nothing_is_poor_however_few_the_attacks(flows, attacks):
    table = read_flows(Traffic(flows).frame())
    attack = np.arange(len(table)) % (len(table) // attacks) == 0
    labels = Labels(attack, pd.Categorical(np.where(attack, "scan", "benign")))
    conditions = prepare([replace(table, labels=labels)], QUICK).held_out.test_conditions
    measured = conditions.measured(Scores(np.zeros((1, len(conditions.flows)))), 1.0)
    flattering = {name for name, own in measured.items() if own["f1"] > 0.5}
    assert flattering <= {"benign flows alone", "new hosts"}


def test_a_stray_time_does_not_change_the_flows_a_day(table):
    stray = replace(table, time=np.append(-1e9, table.time[1:]))
    pace = prepare([stray], QUICK).held_out.benign_per_day
    assert pace == pytest.approx(86_400 * table.labels.benign.mean(), rel=0.01)
