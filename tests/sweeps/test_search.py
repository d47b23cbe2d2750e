import json

import pandas as pd
import pytest

from ids import training
from ids.flows.simulate import Traffic
from ids.results import CHOSEN_ON, Result
from sweeps.analysis.searches import explored, importance
from sweeps.methods import report_of
from sweeps.methods.replay.findings import pareto_front
from sweeps.planning.search import RACING_SEEDS
from tests.sweeping import run_without_ray

QUICK = {"epochs": 3, "width": 8, "seeds": 2, "finalists": 2}


@pytest.fixture
def landscape(monkeypatch):
    """A made-up trainer. Validation likes PCA, most of all when pooled; the test set disagrees."""

    def train(data, config, seeds, *_):
        score = 0.5 + 0.3 * (config.detector == "pca") + 0.1 * (config.pooling == "pair")
        metrics = {"val_f1": score, CHOSEN_ON: score, "f1": 1.3 - score, "pr_auc": 0.5}
        return [Result(seed, metrics, {}, {"recall_by_class": {}}, seconds=1.0) for seed in seeds]

    monkeypatch.setattr(training, "train", train)


def journal_of(results):
    lines = map(json.loads, results.folder.journal_file.read_text().splitlines())
    return [(line["record"]["trial"], line["record"]["seed"]) for line in lines]


def test_a_search_climbs_on_validation_and_confirms_on_fresh_seeds(tmp_path, flows_file, landscape):
    results = run_without_ray(tmp_path, "search", flows_file, trials=60, **QUICK)
    tried, winner = explored(results, "flows"), results.winner("flows")
    assert len(tried) == len(tried.drop_duplicates()) == 60
    assert tried.query("sees == 'hosts' and pooling == 'pair'").empty
    assert (tried["detector"][20:] == "pca").mean() > 0.5
    assert (winner.settings["detector"], winner.settings["pooling"]) == ("pca", "pair")
    assert importance(results, "flows").index[0] == "detector"
    assert set(results.rows.query("status == 'ok'")["seed"]) == {0, 1}
    pruned = results.rows.query("status == 'pruned'").groupby("trial")["seed"].agg(tuple)
    assert set(pruned) == {RACING_SEEDS[:1], RACING_SEEDS}
    said = " ".join(report_of(results).verdict("flows"))
    assert said.startswith("The winner does worse than the starting configuration")
    assert "or -40.0 ±" in said and "baseline" not in said
    assert "best have detector=pca" in said


def test_a_search_resumes_and_widens_without_repeating(tmp_path, flows_file, landscape):
    whole = run_without_ray(tmp_path / "whole", "search", flows_file, trials=24, **QUICK)
    run_without_ray(tmp_path / "steps", "search", flows_file, trials=14, **QUICK)
    journal = tmp_path / "steps" / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:12]))
    steps = run_without_ray(tmp_path / "steps", "search", flows_file, trials=24, **QUICK)
    pd.testing.assert_frame_equal(steps.summary, whole.summary)
    assert sorted(journal_of(steps)) == sorted(set(journal_of(whole)))


def test_a_search_keeps_to_a_budget_of_time(tmp_path, flows_file, landscape):
    results = run_without_ray(tmp_path, "search", flows_file, train_minutes=1, **QUICK)
    comparisons = results.rows.query("role == 'control'")
    assert 50 <= len(journal_of(results)) - len(comparisons) <= 63


def test_a_small_space_is_exhausted_and_the_users_values_bound_it(tmp_path, flows_file):
    fixed = {"sees": "flow", "features": "standard", "pooling": ["none", "pair"]}
    results = run_without_ray(
        tmp_path, "search", flows_file, detector=["pca", "hbos"], **fixed, **QUICK
    )
    assert len(explored(results, "flows")) == 4
    said = " ".join(report_of(results).verdict("flows"))
    assert "uses no encoder" in said and "within seed noise of the best" in said
    assert "adds nothing" not in said and "default configuration" not in said


def test_replay_search_gives_the_pareto_front(tmp_path):
    tasks = [
        Traffic(1500, period=period).write_csv(tmp_path / f"{period}.csv") for period in (1, 2)
    ]
    settings = {"trials": 12, "epochs": 15, "width": 8, "seeds": 2, "buffer": [4, 20, 100]}
    results = run_without_ray(tmp_path / "out", "replay-search", *tasks, **settings)
    finalists, front = results.finished("1 then 2"), pareto_front(results, "1 then 2")
    assert set(finalists["buffer"]) == {4, 20, 100}
    assert front["buffer"].is_monotonic_increasing and front[CHOSEN_ON].is_monotonic_increasing
    for finalist in finalists.itertuples():
        assert (
            front[front["buffer"] <= finalist.buffer][CHOSEN_ON].max() >= finalist.val_score - 1e-9
        )
    assert (tmp_path / "out" / "figures" / "pareto.png").exists()


def test_a_search_among_pairs_keeps_each_pair_together(tmp_path, flows_file, landscape):
    pairs = ["drop-nodes/mask-edges", "perm-edges/drop-edges"]
    results = run_without_ray(tmp_path, "search", flows_file, pair=pairs, trials=20, **QUICK)
    tried = results.rows.query("status == 'pruned'").dropna(subset="positive")
    assert set(tried["positive"] + "/" + tried["negative"]) == set(pairs)
