"""What a sweep says to expect, and what it reports of `--test` files."""

import json

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import sweeps
from ids.flows.simulate import Traffic
from sweeps.methods import report_of
from tests.sweeping import run_without_ray

QUICK = {"pair": "identity/perm-all-edges", "seeds": 2, "epochs": 3, "width": 8}
GOOD = QUICK | {"sees": "flow", "detector": "nearest-neighbour", "pooling": "pair"}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """Half a day of simulated flows, with times."""
    flows = Traffic(4000, attack_share=0.15).frame()
    flows["FLOW_START_MILLISECONDS"] = 1_700_000_000_000 + flows.index * 10_800
    flows.to_csv(path := tmp_path_factory.mktemp("day") / "flows.csv", index=False)
    return path


def verdict(results):
    return report_of(results).verdict("flows")


def test_what_to_expect_comes_after_the_answer_and_before_the_statistics(day, tmp_path):
    results = run_without_ray(tmp_path, "augmentations", day, **GOOD)
    winner = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    _, named, first, second, *_ = verdict(results)
    assert named == f"The winner is {winner['name']}."
    conditions = pd.read_csv(tmp_path / "tables/conditions.csv", index_col="condition")
    assert winner["expected_f1"] == pytest.approx(conditions["f1"].mean())
    assert winner["expected_fpr"] == pytest.approx(conditions["fpr"].mean())
    assert first.startswith(f"On later traffic, expect macro F1 {winner['expected_f1']:.3f}")
    assert f"{10_000 * winner['expected_fpr']:,.0f} false alarms for each 10,000" in first
    per_day = winner["expected_fpr"] * 2 * (pd.read_csv(day)["Label"] == 0).sum()
    assert f"about {float(f'{per_day:.2g}'):,.0f} a day" in first
    assert conditions["f1"].idxmin() in second
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("On later traffic") < page.index("Best on validation")


def test_a_sweep_without_a_usable_detector_says_so_first(day, tmp_path):
    flows = pd.read_csv(day)
    labels = flows[["Label", "Attack"]].sample(frac=1, random_state=0).reset_index(drop=True)
    flows.assign(**labels).to_csv(tmp_path / "flows.csv", index=False)
    results = run_without_ray(tmp_path / "out", "augmentations", tmp_path / "flows.csv", **GOOD)
    assert verdict(results)[0].startswith("No candidate is fit to deploy: an F1 of 0.")


@pytest.mark.parametrize(
    ("study", "settings"),
    [
        ("augmentations", GOOD),
        ("alpha", {"cut": "time", "alpha": "paper", "seeds": 1, "epochs": 9}),
    ],
)
def test_a_budget_of_false_alarms_raises_the_threshold(day, tmp_path, study, settings):
    free, strict = (
        run_without_ray(tmp_path / str(budget), study, day, max_fpr=budget, **settings)
        for budget in (1, 0.002)
    )
    assert strict.summary["expected_fpr"][0] < free.summary["expected_fpr"][0] / 2
    assert "keeps to max_fpr=0.002" in " ".join(verdict(strict))


def test_a_test_file_is_reported_with_intervals_and_changes_no_choice(day, tmp_path):
    later = Traffic(1500, attack_share=0.15, period=1).write_csv(tmp_path / "later.csv")
    run_without_ray(tmp_path / "plain", "augmentations", day, **QUICK)
    results = run_without_ray(tmp_path / "out", "augmentations", day, test=[later], **QUICK)
    weights = {(tmp_path / out / "best/model.safetensors").read_bytes() for out in ("plain", "out")}
    assert len(weights) == 1
    flagged = sweeps.load_model(tmp_path / "out").score(later)["attack"]
    f1 = f1_score(pd.read_csv(later)["Label"], flagged, average="macro")
    (row,) = pd.read_csv(tmp_path / "out/tables/tests.csv").to_dict("records")
    assert row["f1 low"] < row["f1"] == pytest.approx(f1) and row["f1"] < row["f1 high"]
    assert f"On later, the saved model scores F1 {f1:.3f}" in " ".join(verdict(results))
    assert "On later," not in " ".join(
        verdict(run_without_ray(tmp_path / "out", "augmentations", day, **QUICK))
    )


@pytest.mark.parametrize(
    ("study", "settings"),
    [
        ("augmentations", GOOD),
        ("alpha", {"cut": "time", "alpha": "paper", "seeds": 1, "epochs": 60}),
    ],
)
def test_a_test_file_of_another_format_is_read_through_the_shared_quantities(
    day, tmp_path, study, settings
):
    flows = pd.read_csv(day)[-1200:]
    zeek = {
        "id.orig_h": flows["IPV4_SRC_ADDR"],
        "id.resp_h": flows["IPV4_DST_ADDR"],
        "proto": flows["PROTOCOL"].map({6: "tcp", 17: "udp", 1: "icmp"}),
        "duration": flows["FLOW_DURATION_MILLISECONDS"] / 1000,
        **{
            f"orig_{unit}": flows[f"IN_{own}"]
            for unit, own in (("pkts", "PKTS"), ("ip_bytes", "BYTES"))
        },
        **{
            f"resp_{unit}": flows[f"OUT_{own}"]
            for unit, own in (("pkts", "PKTS"), ("ip_bytes", "BYTES"))
        },
        "label": flows["Label"].map({0: "Benign", 1: "Malicious"}),
    }
    files = tmp_path / "zeek.csv", tmp_path / "netflow.csv"
    for table, file in zip((pd.DataFrame(zeek), flows), files, strict=True):
        table.to_csv(file, index=False)
    run_without_ray(tmp_path / "out", study, day, test=files, **settings)
    other, same = json.loads((tmp_path / "out/tests.json").read_text())["flows"]["files"]
    assert other["metrics"] == pytest.approx(same["metrics"], abs=1e-3)
    assert other["metrics"]["roc_auc"] > 0.7


def test_a_test_file_without_labels_is_refused_before_the_sweep(day, tmp_path):
    pd.read_csv(day).drop(columns=["Label", "Attack"]).to_csv(tmp_path / "bare.csv", index=False)
    with pytest.raises(sweeps.InputError, match="bare has no labels"):
        run_without_ray(tmp_path / "out", "rates", day, test=tmp_path / "bare.csv")
    assert not (tmp_path / "out").exists()


def test_several_splits_widen_an_interval_that_seeds_alone_leave_empty(day, tmp_path):
    settings = {key: value for key, value in GOOD.items() if key != "seeds"}
    seeds, splits = (
        run_without_ray(tmp_path / key, "augmentations", day, **settings, **{key: 3})
        for key in ("seeds", "splits")
    )
    widths = [(r.summary["f1_high"] - r.summary["f1_low"])[0] for r in (seeds, splits)]
    assert widths[0] < 1e-9 < 0.01 < widths[1]
    assert "mean of 3 splits; 95% interval" in " ".join(verdict(splits))
    with pytest.raises(sweeps.InputError, match="leave `seeds` out"):
        run_without_ray(tmp_path / "both", "rates", day, splits=3, seeds=2)


def test_the_options_of_data_are_not_forced_on_a_test_file_of_another_format(day, tmp_path):
    pd.read_csv(day).rename(columns={"Label": "mine"}).to_csv(tmp_path / "flows.csv", index=False)
    settings = QUICK | {"label_column": "mine", "test": [day]}
    results = run_without_ray(tmp_path / "out", "augmentations", tmp_path / "flows.csv", **settings)
    assert "the saved model scores F1" in " ".join(verdict(results))


def test_the_verdict_says_when_the_split_is_not_by_time(day, tmp_path):
    for split in ("auto", "random"):
        results = run_without_ray(tmp_path / split, "augmentations", day, split=split, **QUICK)
        assert ("not by time" in " ".join(verdict(results))) == (split == "random")
