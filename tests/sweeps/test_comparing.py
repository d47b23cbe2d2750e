"""`compare`, `best`, ablations, and settings for one method alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import sweeps
from ids.contrastive.config import ContrastiveConfig
from sweeps.methods import report_of
from sweeps.report.comparison import comparisons
from sweeps.scoring.score import score
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec
from tests.sweeping import run_without_ray, without_figures

METHODS = ["trees", "combined", "anomal-e", "graphids", "e-graphsage", "fn-gnn"]
QUICK = {"seeds": 3, "epochs": 2, "width": 8, "trees": 5}


@pytest.fixture(autouse=True)
def _no_figures():
    with without_figures():
        yield


def configs(settings, study="compare"):
    return list(resolve(Spec.of({"study": study, "data": "f.csv", "set": settings})).configs())


def test_each_method_keeps_its_own_defaults_unless_a_setting_is_given():
    own = {config.method: config for config in configs({})}
    assert list(own) == METHODS
    assert all(config == type(config)(left_out=2) for config in own.values())
    given = configs({"epochs": 3, "e-graphsage.epochs": [7, 8]})
    epochs = {(config.method, config.epochs) for config in given if hasattr(config, "epochs")}
    assert epochs == {(method, 3) for method in ("anomal-e", "graphids", "fn-gnn")} | {
        ("e-graphsage", 7),
        ("e-graphsage", 8),
    }


def test_another_methods_defaults_do_not_reach_the_baseline():
    given = {"method": ["combined", "graphids", "e-graphsage"], "width": [8, 16]}
    resolved = resolve(Spec.of({"study": "augmentations", "data": "f.csv", "set": given}))
    baselines = {resolved.baseline(config) for config in resolved.configs()}
    assert baselines == {ContrastiveConfig(width=8), ContrastiveConfig(width=16)}


def test_a_spelled_out_spec_can_be_run_with_fewer_methods():
    whole = resolve(Spec.of({"study": "compare", "data": "f.csv", "set": {"encoder": "gatv2"}}))
    fewer = {"method": ["trees", "graphids"]}
    assert configs(whole.spec.set | fewer) == configs(fewer)
    with pytest.raises(sweeps.InputError, match="depth is a setting of anomal-e, which this sweep"):
        configs(fewer | {"depth": [1, 2]})


def test_a_setting_beside_a_spec_file_holds_for_all_methods(tmp_path):
    (file := tmp_path / "spec.yaml").write_text(
        "{study: compare, data: f.csv, set: {epochs: 9, fn-gnn.epochs: 5}}"
    )
    spec = Spec.asked(file, [], None, {"epochs": [3]}, [])
    assert {getattr(config, "epochs", 3) for config in resolve(spec).configs()} == {3}


def test_a_parts_setting_is_known_checked_and_read_only_with_that_part():
    with pytest.raises(sweeps.InputError, match="unknown setting 'heads'"):
        configs({"heads": 2})
    with pytest.raises(sweeps.InputError, match="heads must be between 1 and 64"):
        configs({"encoder": "gatv2", "heads": 0})
    both = configs({"method": "anomal-e", "encoder": ["e-graphsage", "gatv2"], "heads": 2})
    assert [config.described()["heads"] for config in both] == [None, 2]


def test_compare_has_a_papers_table(flows_file, tmp_path):
    other = tmp_path / "other.csv"
    sweeps.Traffic(1500, 50, 150, 0.2, seed=1).write_csv(other)
    results = run_without_ray(tmp_path / "out", "compare", flows_file, other, **QUICK)
    assert results.failures.empty
    table, *others = comparisons(results)
    assert [each.name for each in others] == ["comparison-f1", "comparison-new_classes_f1"]
    frame = table.frame.set_index("name")
    assert list(frame.index) == METHODS + [f"{method} − trees" for method in METHODS[1:]]
    assert frame["labels"]["graphids"] == "benign"
    assert frame["labels"]["trees"] == "benign, all attacks"
    for dataset in results.datasets:
        f1 = results.rows_of(dataset).pivot(index="seed", columns="method", values="expected_f1")
        cells, best = frame[f"on {dataset}"], f1.mean().idxmax()
        assert cells["fn-gnn"] == f"{f1['fn-gnn'].mean():.3f} ± {f1['fn-gnn'].std():.3f}"
        assert rf"\textbf{{{cells[best][:5]}" in table.latex()
        assert (METHODS.index(best), f"on {dataset}") in table.bold
        paired = stats.ttest_rel(100 * f1["fn-gnn"], 100 * f1["trees"])
        points, low, _, high = cells["fn-gnn − trees"].replace("(", "").strip(")").split()
        assert float(points) == pytest.approx(100 * (f1["fn-gnn"] - f1["trees"]).mean(), abs=0.051)
        assert [float(low), float(high)] == pytest.approx(
            list(paired.confidence_interval(1 - 0.05 / 5)), rel=0.01, abs=0.06
        )
    assert "<b>" in (tmp_path / "out/report.html").read_text(encoding="utf-8").split("Side by")[1]


def test_a_reference_that_failed_is_not_replaced(flows_file, tmp_path):
    settings = QUICK | {"method": ["graphids", "trees"], "graphids.lr": 1e30}
    table = comparisons(run_without_ray(tmp_path, "compare", flows_file, **settings))[0]
    assert list(table.frame["name"]) == ["trees"]
    assert table.note.startswith("The reference, graphids, has failed")


def test_a_labels_axis_multiplies_only_the_methods_that_read_them(flows_file, tmp_path):
    settings = QUICK | {"method": ["anomal-e", "trees"], "labels": [3, "all"], "target": "class"}
    results = run_without_ray(tmp_path / "out", "compare", flows_file, **settings)
    frame = comparisons(results)[0].frame
    assert list(frame["name"][:3]) == ["anomal-e", "trees labels=3", "trees labels=all"]
    assert frame["labels"][1] == "benign, 3 attacks by class"
    assert frame["name"][3] == "trees labels=3 − anomal-e"
    confusion = pd.read_csv(tmp_path / "out/tables/confusion.csv", index_col=0)
    tested = sweeps.load_split(tmp_path / "out").query("test")["class"].value_counts()
    assert confusion.sum(axis=1).to_dict() == (results.seeds * tested[tested > 0]).to_dict()


@pytest.mark.parametrize("pair", ["identity/perm-all-edges", "drop-edges/mask-edges"])
def test_an_axis_of_another_study_is_an_ablation(flows_file, tmp_path, pair):
    settings = {"pair": pair, "depth": [1, 2], "seeds": 2, "epochs": 2, "width": 8}
    results = run_without_ray(tmp_path / "out", "augmentations", flows_file, **settings)
    rows = results.finished("flows").query(f"positive == '{pair.split('/')[0]}'")
    lead = 100 * rows.set_index("depth")["f1"].sort_index().diff()[2]
    cells = comparisons(results)[0].frame["on flows"]
    assert len(cells) == 3
    assert cells[2].startswith(f"{lead:+z.1f} (")


def test_best_tries_every_method_and_says_whether_the_graph_helped(flows_file, tmp_path):
    results = run_without_ray(tmp_path / "out", "best", flows_file, trials=8, finalists=1, **QUICK)
    assert results.failures.empty
    assert set(results.rows["method"]) == set(METHODS)
    (line,) = (line for line in report_of(results).verdict("flows") if "with it (" in line)
    assert "graph" in line.split(".")[0]

    model, split = sweeps.load_model(tmp_path / "out"), sweeps.load_split(tmp_path / "out")
    assert (split[["train", "validation", "test"]].sum(axis=1) == 1).all()
    flagged = model.score(pd.read_csv(flows_file)[~split["train"]])["attack"][split["test"]]
    f1 = f1_score(split["attack"][split["test"]].astype(int), flagged, average="macro")
    assert f1 == pytest.approx(model.origin["metrics"]["f1"])
    sweeps.Traffic(500).write_csv(tmp_path / "other.csv")
    with pytest.raises(sweeps.InputError, match="not the files that the sweep read"):
        sweeps.load_split(tmp_path / "out", data=tmp_path / "other.csv")


def test_best_of_one_method_confirms_its_defaults_and_no_stranger(flows_file, tmp_path):
    settings = {"method": "combined", "trials": 1, "seeds": 1, "trees": 5}
    results = run_without_ray(tmp_path / "out", "best", flows_file, **settings)
    final = results.finished("flows")
    assert len(final) == 2  # the one proposal, and the defaults
    assert len(final.query("detector == 'nearest-neighbour' and pooling == 'both'")) == 1


def test_the_default_of_best_keeps_the_users_values(flows_file, tmp_path):
    settings = QUICK | {"method": "anomal-e", "detector": "pca", "trials": 2, "finalists": 1}
    results = run_without_ray(tmp_path, "best", flows_file, **settings)
    assert set(results.rows["detector"]) == {"pca"}
    assert set(results.rows["epochs"].dropna()) == {2}


def test_score_writes_the_class_and_replaces_its_own_file(flows_file, tmp_path):
    model = sweeps.train(flows_file, method="combined", trees=5, target="class")
    model.save(tmp_path / "model")
    for _ in range(2):
        score(str(tmp_path / "model"), [str(flows_file)], str(tmp_path / "scores.csv"))
    written = pd.read_csv(tmp_path / "scores.csv")["class"]
    assert written.nunique() > 2
    assert np.array_equal(written, model.score(flows_file)["class"])
