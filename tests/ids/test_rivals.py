"""What every method owes its users, and what the supervised ones add."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, f1_score

import sweeps
from ids import training
from ids.contrastive.published import PUBLISHED
from ids.evaluation.conditions import NEW_CLASSES
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.flows.table import Labels
from ids.supervised import trees
from ids.supervised.config import TreesConfig
from ids.supervised.targets import Targets

NETWORK = {"epochs": 5, "width": 8}
QUICK = {
    "trees": {"method": "trees", "trees": 10},
    "combined": {"method": "combined", "trees": 10},
    "e-graphsage": {"method": "e-graphsage", **NETWORK},
    "fn-gnn": {"method": "fn-gnn", **NETWORK},
    "graphids": {"method": "graphids", "epochs": 2, "width": 8, "window": 16},
    "gatv2, grace": {"encoder": "gatv2", "objective": "grace", "heads": 2, **NETWORK},
}
SUPERVISED = list(QUICK)[:4]


@pytest.fixture(scope="module")
def frame():
    return Traffic(2000, 60, 200, 0.2).frame()


@pytest.fixture(scope="module")
def table(frame):
    return sweeps.read_flows(frame)


@pytest.fixture(scope="module", params=QUICK)
def trained(request, table):
    return QUICK[request.param], sweeps.train(table, **QUICK[request.param])


def test_a_saved_model_gives_the_f1_that_was_reported(trained, table, tmp_path):
    _, model = trained
    model.save(tmp_path / "model")
    split = split_flows(table, model.trained.config)
    held_out = table.take(split.held_out)
    flagged = sweeps.load_model(tmp_path / "model").verdicts(held_out)[1]
    f1 = f1_score(held_out.labels.attack[split.test], flagged[split.test], average="macro")
    assert f1 == pytest.approx(model.origin["metrics"]["f1"])


def test_neither_other_hosts_nor_the_order_of_rows_change_a_score(trained, frame):
    _, model = trained
    strangers = frame[:300].assign(IN_BYTES=10**7)
    for column in ("IPV4_SRC_ADDR", "IPV4_DST_ADDR"):
        strangers[column] = "99." + strangers[column].astype(str).str.partition(".")[2]
    mixed = pd.concat([frame, strangers], ignore_index=True).sample(frac=1, random_state=0)
    again = model.score(mixed)["score"].sort_index()[: len(frame)]
    assert again.to_numpy() == pytest.approx(model.score(frame)["score"], rel=1e-4, abs=1e-5)


def test_a_seed_fixes_the_model_and_no_test_label_changes_it(trained, table, monkeypatch):
    settings, model = trained
    split, labels = split_flows(table, model.trained.config), table.labels
    rows, test = np.arange(len(table)), split.held_out[split.test]
    rows[test] = np.random.default_rng(0).permutation(test)
    shuffled = replace(table, labels=Labels(labels.attack[rows], labels.classes[rows]))
    monkeypatch.setattr("ids.dataset.split_flows", lambda *_, **__: split)  # it is stratified
    other = sweeps.train(shuffled, **settings)
    assert other.origin["metrics"]["roc_auc"] != model.origin["metrics"]["roc_auc"]
    assert other.trained.threshold == model.trained.threshold
    assert (other.verdicts(table)[0] == model.verdicts(table)[0]).all()


def test_embeddings_have_the_rows_of_the_scores(trained, frame):
    settings, model = trained
    some = frame[:500].set_axis(range(1000, 1500))
    if settings.get("method") in ("trees", "combined"):
        with pytest.raises(sweeps.InputError, match="has no encoder"):
            model.embed(some)
    else:
        embeddings = model.embed(some)
        assert embeddings.index.equals(some.index)
        assert embeddings.shape[1] in (8, 16)
        assert len(embeddings.drop_duplicates()) > 20


@pytest.mark.parametrize("method", SUPERVISED)
def test_classes_are_named_and_measured_as_scikit_learn_would(table, method):
    longer = {"epochs": 150, "lr": 0.01} if "epochs" in QUICK[method] else {}
    model = sweeps.train(table, **QUICK[method] | longer, target="class")
    split, details = split_flows(table, model.trained.config), model.origin["details"]
    held_out = table.take(split.held_out)
    scored = model.score(held_out)
    assert ((scored["class"] != "benign") == scored["attack"]).all()
    true, said = (np.asarray(c)[split.test] for c in (held_out.labels.classes, scored["class"]))
    names = sorted(set(true))
    f1 = f1_score(true, said, labels=names, average=None)
    assert details["f1_by_class"] == pytest.approx(dict(zip(names, f1, strict=True)))
    confusion = [[details["confusion"][a].get(b, 0) for b in names] for a in names]
    assert confusion == confusion_matrix(true, said, labels=names).tolist()
    assert model.origin["metrics"]["class_f1"] > 1.5 / len(names)


@pytest.mark.parametrize("method", ["e-graphsage", "fn-gnn"])
def test_each_augmentation_changes_supervised_training(table, method):
    views = [view for view in PUBLISHED if (method, view) != ("fn-gnn", "mask-all-edges")]
    models = (sweeps.train(table, **QUICK[method], augmentation=v, left_out=0) for v in views)
    assert len({model.verdicts(table)[0].sum() for model in models}) == len(views)


def test_fn_gnn_refuses_a_view_without_labels(table):
    with pytest.raises(sweeps.InputError, match="leaves no flow its label"):
        sweeps.train(table, method="fn-gnn", augmentation="mask-all-edges")


def test_more_labels_include_the_fewer(table):
    few, more = (Targets.of(table.labels, TreesConfig(labels=n), 0).codes for n in ("5", "50"))
    assert ((few == 1).sum(), (more == 1).sum()) == (5, 50)
    assert (more[few == 1] == 1).all()
    assert ((few == 0) == table.labels.benign).all()  # a hidden attack is not taken for benign


def test_a_large_class_is_thinned_and_keeps_its_weight(table):
    targets = Targets.of(table.labels, TreesConfig(), 0)
    rows, weights = trees._at_most(1000, targets, np.random.default_rng(0))
    assert len(rows) == 1000
    assert (targets.codes[rows] == 1).sum() == targets.counts[1]
    assert np.bincount(targets.codes[rows], weights) == pytest.approx(targets.counts)


def two_unlike_attacks(frame, classes):
    """Each differs from benign traffic in columns of its own, so neither teaches the other."""
    flows, place = frame.assign(Label=0, Attack="Benign"), np.arange(len(frame)) % 40
    for kind, columns in enumerate((["IN_BYTES", "IN_PKTS"], ["OUT_BYTES", "OUT_PKTS"])):
        flows.loc[place == kind, columns] = 10**9
        flows.loc[place == kind, ["Label", "Attack"]] = 1, classes[kind]
    return sweeps.read_flows(flows)


@pytest.mark.parametrize("classes", [("upload", "download"), ("attack", "attack")])
def test_trees_miss_a_class_that_was_left_out_and_combined_finds_it(frame, classes):
    table = two_unlike_attacks(frame, classes)
    alone, combined = (
        sweeps.train(table, **settings).origin["details"]["conditions"]
        for settings in (QUICK["trees"], QUICK["combined"] | {"pooling": "none"})
    )
    assert alone["as held out"]["recall"] > 0.95
    assert alone[NEW_CLASSES]["recall"] < 0.5
    assert combined[NEW_CLASSES]["recall"] > 0.95


def test_an_attack_class_may_be_named_novel(frame):
    table = two_unlike_attacks(frame, ("novel", "upload"))
    model = sweeps.train(table, **QUICK["combined"], target="class", left_out=0)
    assert model.origin["details"]["f1_by_class"]["novel"] > 0.8


def test_a_training_that_leaves_classes_out_has_no_flow_of_them(table):
    data = training.prepare([table], TreesConfig())
    first, second = (
        set(each.labels.classes[each.labels.attack]) for each in data.trainings_left_out()
    )
    assert first and second and not first & second
    assert first | second == set(data.training.labels.classes) - {"benign"}
