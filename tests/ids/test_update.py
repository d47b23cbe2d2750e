from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sweeps
from ids.errors import InputError
from ids.evaluation.metrics import Ranking
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.flows.table import UNLABELLED
from ids.supervised.combined import NOVEL_SHARES, Combined
from ids.updating.corrections import WIDEST_REACH, Corrections
from ids.updating.harm import Comparison, WorseModel, clear_harm
from ids.updating.samples import MOST_SAMPLES, Sample, within

NETWORK = {"epochs": 60, "width": 16, "lr": 0.02}
METHODS = {
    "trees": {"trees": 20, "left_out": 0},
    "combined": {"trees": 20, "left_out": 0},
    "e-graphsage": NETWORK | {"left_out": 0},
    "fn-gnn": NETWORK | {"left_out": 0},
    "replay": NETWORK | {"sampler": "condensed", "cut": "class", "tasks": 2},
}


def relabelled(frame):
    attack = frame["Label"] == 0
    return frame.assign(Label=attack.astype(int), Attack=np.where(attack, "Scan", "Benign"))


def f1(model, frame):
    attack = frame["Label"].to_numpy() == 1
    return Ranking.of(model.score(frame)["attack"].to_numpy(), attack, ~attack).at(0.5)["f1"]


@pytest.fixture(scope="module")
def days():
    """Three parts of one simulated capture, with a start time for each flow."""
    frame = Traffic(6000, 200, 600, 0.2).frame()
    frame["FLOW_START_MILLISECONDS"] = 1.7e12 + 1000 * np.random.default_rng(0).permutation(6000)
    return [frame[first::3].reset_index(drop=True) for first in range(3)]


@pytest.fixture(scope="module")
def models(days):
    """None has seen a flood."""
    known = days[0].query("Attack != 'Flood'")
    return {name: sweeps.train(known, method=name, **own) for name, own in METHODS.items()}


@pytest.fixture(params=METHODS)
def model(models, request):
    return models[request.param]


def test_five_corrections_are_then_right_and_move_no_other_hosts_flow(model, days, tmp_path):
    later, before = days[1], model.score(days[1])
    wrong = later[before["attack"] != later["Label"]][:5]
    model.update(wrong).save(tmp_path / "new")
    updated = sweeps.load_model(tmp_path / "new")
    after, ends = updated.score(later), ["IPV4_SRC_ADDR", "IPV4_DST_ADDR"]

    assert len(wrong) == updated.origin["update"]["corrections"] == 5
    for scored in (after.loc[wrong.index], updated.score(wrong)):
        assert scored["attack"].tolist() == wrong["Label"].tolist()
    others = ~later.set_index(ends).index.isin(wrong.set_index(ends).index)
    pd.testing.assert_frame_equal(after[others], before[others])
    assert f1(updated, later) > f1(model, later)
    content = b"".join(file.read_bytes() for file in (tmp_path / "new").iterdir())
    assert wrong[ends[0]].iloc[0].encode() not in content


def test_a_correction_reaches_flows_like_it_and_the_latest_one_counts(models, days):
    model = models["trees"]
    alarm = days[1][model.score(days[1])["attack"] == 1][:1]
    later = alarm.assign(FLOW_START_MILLISECONDS=1.8e12)
    flows = pd.concat([later.assign(IN_BYTES=alarm["IN_BYTES"] + 1), later.assign(IN_PKTS=10**6)])
    mistaken = model.update(relabelled(alarm))
    change = (mistaken.score(flows) != model.score(flows))["score"]
    assert change.tolist() == [True, False]
    assert mistaken.update(alarm).score(alarm)["attack"].item() == 1


def test_a_correction_with_twins_of_the_other_label_holds_for_its_own_flow_alone(days):
    flows = days[0].copy()
    flood = flows.index[flows["Attack"] == "Flood"]
    alike = flows.columns.drop("FLOW_START_MILLISECONDS")
    flows.loc[flood, alike] = flows.loc[[flood[0]] * len(flood), alike].to_numpy()
    updated = sweeps.train(flows, method="trees", **METHODS["trees"]).update(
        relabelled(flows.loc[flood[:1]])
    )
    assert updated.origin["update"]["exact_corrections"] == 1
    assert updated.score(flows)["attack"][flood].tolist() == [0] + [1] * (len(flood) - 1)


@pytest.mark.parametrize(("distance", "reach"), [(0.1, 0), (0.8, 0.4), (3, 0.5)])
def test_the_nearest_flow_of_the_other_label_bounds_a_corrections_reach(days, distance, reach):
    flows = sweeps.read_flows(days[0].drop_duplicates("Label"))
    corrections = Corrections().including(flows, np.array([[0], [distance]]), WIDEST_REACH)
    assert corrections.clear_of([]).reach.tolist() == [reach, reach]


def test_a_partly_labelled_day_teaches_a_new_class_and_the_old_ones_stay(model, days, tmp_path):
    new = days[1].query("Attack in ('Benign', 'Flood')").astype({"Label": object, "Attack": object})
    new.iloc[::2, new.columns.get_indexer(["Label", "Attack"])] = None
    model.save(tmp_path / "old")
    updated = sweeps.load_model(tmp_path / "old").update(new)
    found, known = updated.origin["update"], days[2].query("Attack != 'Flood'")
    assert found["trained"] and not found["corrections"]
    assert all("not trained on" in row["measured_on"] for row in [*found["old"], found["new"]])
    assert updated.score(days[2])["attack"][days[2]["Attack"] == "Flood"].mean() > 0.8
    assert f1(updated, known) > f1(model, known) - 0.05


def test_a_class_that_begins_in_the_last_minutes_is_learned(models, days):
    new = days[1].copy()
    new.loc[new["Attack"] == "Flood", "FLOW_START_MILLISECONDS"] += 10**8
    floods = days[2].query("Attack == 'Flood'")
    before, after = (own.score(floods) for own in (models["trees"], models["trees"].update(new)))
    assert before["attack"].mean() < 0.5 < 0.9 < after["attack"].mean()


def test_labels_that_ruin_the_model_are_refused_unless_the_loss_is_accepted(model, days):
    with pytest.raises(WorseModel, match="lowers macro F1 on") as worse:
        model.update(relabelled(days[1]))
    accepted = model.update(relabelled(days[1]), max_loss=100)
    assert accepted.origin["update"]["old"] == worse.value.report["old"]
    assert f1(accepted, days[2]) < f1(model, days[2]) - 0.05


def test_a_few_hundred_labels_that_would_do_harm_stay_as_corrections(models, days):
    model, flows = models["replay"], relabelled(days[1].query("Attack == 'Scan'")[:120])
    updated = model.update(flows)
    found = updated.origin["update"]
    assert "lowers macro F1" in found["undone"] and found["corrections"] == 120
    assert updated.trained.scorer is model.trained.scorer
    assert not updated.score(flows)["attack"].any()


def test_corrections_outlast_a_training(models, days):
    odd = relabelled(days[2].query("Attack == 'Scan'")[:1])
    assert models["trees"].update(odd).update(days[1]).score(odd)["attack"].item() == 0


@pytest.mark.parametrize("flows", [400, 2000])
def test_a_later_label_of_the_same_flow_withdraws_a_correction(models, days, flows):
    day = days[1][:flows]
    scans = day.query("Attack == 'Scan'")[:2]
    mistaken = models["trees"].update(relabelled(scans))
    updated = mistaken.update(day.drop(scans.index[1]))
    assert updated.origin["update"]["trained"]
    assert updated.origin["update"]["corrections"] == (399 if flows == 400 else 0)
    assert updated.score(scans)["attack"].tolist() == [1, 0]


def test_a_refit_takes_no_more_benign_check_flows_for_novel(models, days):
    old = models["combined"].trained
    unlucky = replace(old.scorer, cuts=old.scorer.median[:, None])  # flags half of them
    mended, (own,) = Combined().in_place_of(old, unlucky), old.kept.checks

    def novel(scorer):
        return np.sum(scorer.novelty.score(own.flows).by_flow()[own.labels.benign] > scorer.cuts)

    allowed = int(NOVEL_SHARES[old.kept.variant % 3] * own.labels.benign.sum())
    assert novel(unlucky) > 20 and novel(mended) == max(novel(old.scorer), allowed)
    strict = replace(old.scorer, cuts=old.scorer.cuts + 1000)
    assert Combined().in_place_of(old, strict).cuts == strict.cuts


def test_a_budget_of_false_alarms_still_holds(days):
    old = sweeps.train(days[0], method="fn-gnn", max_fpr=0.0, **METHODS["fn-gnn"])
    new = old.update(days[1], max_loss=100).trained
    for own in new.kept.checks:
        flagged = new.corrected_scores(own.flows) > new.threshold
        assert flagged[own.labels.attack].any() and not flagged[own.labels.benign].any()


def test_the_check_flows_are_validation_flows_and_are_never_trained_on(days):
    first, second = (days[i].assign(IN_BYTES=2 * days[i].index + i) for i in (0, 1))  # no twins
    table = sweeps.read_flows(first)
    model = sweeps.train(table, method="trees", **METHODS["trees"])
    split, kept = split_flows(table, model.trained.config), model.update(second).trained.kept

    def rows(*parts):
        return {row.tobytes() for part in parts for row in part}

    validation = model.trained.encode(table.take(split.held_out[split.validation]))
    assert rows(kept.checks[0].flows.features) == rows(validation.features)
    checked = rows(*(own.flows.features for own in kept.checks))
    assert not checked & rows(*(own.flows.features for own in kept.training))


def test_samples_keep_their_size_their_mix_and_their_rare_classes(models, days):
    table = sweeps.read_flows(days[0].drop(days[0].query("Attack == 'Flood'").index[3:]))
    flows, labels = models["trees"].trained.encode(table), table.labels
    samples = ()
    for task in range(12):
        samples = within(1000, [*samples, Sample.of(str(task), flows, labels, labels.known, 1000)])
    assert [own.name for own in samples[:2]] == ["0 to 2", "3"] and len(samples) == MOST_SAMPLES
    assert sum(len(own.flows) for own in samples) <= 1500
    last = samples[-1]
    assert np.sum(last.labels.classes == "flood") == 3
    assert last.weights @ last.labels.attack == pytest.approx(labels.attack.sum())


@pytest.mark.parametrize(
    ("attacks", "lost", "clear"), [(4, 2, False), (40, 20, True), (400, 9, False)]
)
def test_a_loss_is_clear_only_if_it_is_large_and_beyond_chance(attacks, lost, clear):
    attack = np.arange(1000) < attacks
    after = attack & (np.arange(1000) >= lost)
    assert Comparison("", "", attack, attack, after).loses_more_than(5) == clear


def test_a_small_loss_is_harm_if_nothing_is_gained_for_it():
    attack = np.arange(1000) < 400
    missing = attack & (np.arange(1000) >= 25)
    loss, tie = (Comparison("old", "", attack, attack, after) for after in (missing, attack))
    said = "lowers macro F1 on old from 1.000 to 0.974, and raises it nowhere"
    assert clear_harm([loss, tie], 5) == said
    assert clear_harm([loss, Comparison("new", "", attack, missing, attack)], 5) == ""
    assert clear_harm([loss, tie], 6) == clear_harm([tie], 5) == ""


def test_flows_without_a_label_are_refused(models, days):
    table = sweeps.read_flows(days[1])
    blank = replace(table.labels, classes=pd.Categorical([UNLABELLED] * len(table)))
    for labels in (None, blank):
        with pytest.raises(InputError, match="has no labels"):
            models["trees"].update(replace(table, labels=labels))
