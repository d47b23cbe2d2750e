"""Whole contrastive sweeps: through the real command once, and otherwise without Ray."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ids import dataset
from ids.contrastive.config import ContrastiveConfig
from ids.errors import InputError
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.flows.table import Labels
from ids.results import CHOSEN_ON
from ids.storage import Stored
from ids.training import train
from sweeps import show_results
from sweeps.data import datasets
from sweeps.methods import report_of
from sweeps.methods.contrastive.findings import kind_table
from sweeps.tracking.mlflow_store import open_client
from tests.sweeping import run_command, run_without_ray

SMALL = {"seeds": 2, "epochs": 8, "width": 8}
GRID = {"positive": ["identity", "drop-nodes"], "negative": ["perm-all-edges", "mask-edges"]}

PLUGIN = """
import numpy as np
from ids.contrastive.augmentations import AUGMENTATIONS
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.edits import Edges

@AUGMENTATIONS.register("jitter")
def jitter(graph, rate, draws):
    noise = rate * draws.noise(graph.edges, graph.width)
    return Edges(graph.source, graph.destination, graph.edge_features + noise)

@DETECTORS.register("centroid")
class Centroid:
    @staticmethod
    def fit(points, rng):
        rows, counts = points.at_most(10_000, rng)
        return {"settings": np.array([1, 2]), "centre": np.average(rows, 0, counts)}

    @staticmethod
    def score(state, rows):
        return np.stack([np.linalg.norm(rows - state["centre"], p, 1) for p in state["settings"]])
"""


@pytest.fixture(scope="module")
def commanded(tmp_path_factory, flows_file):
    """One real sweep, with a user's own parts, and a learning rate that diverges."""
    folder = tmp_path_factory.mktemp("command")
    (folder / "mine.py").write_text(PLUGIN)
    settings = [
        "positive=drop-edges,jitter+drop-nodes",
        "negative=mask-edges,identity",
        "lr=0.002,1e30",
    ]
    settings += ["detector=isolation-forest,centroid", *(f"{k}={v}" for k, v in SMALL.items())]
    arguments = ["run", "augmentations", flows_file, "--plugin", "mine.py"]
    done = run_command(folder, *arguments, *(f"--set={setting}" for setting in settings))
    assert "Traceback" not in done.stderr, done.stderr
    (out,) = (folder / "runs").glob("augmentations-flows-*")
    return SimpleNamespace(folder=folder, out=out, done=done, rows=pd.read_csv(out / "results.csv"))


def test_a_diverged_trial_is_a_failed_row_and_the_sweep_goes_on(commanded):
    candidates = commanded.rows[commanded.rows["role"] == "candidate"]
    diverged = candidates[candidates["lr"] > 1]
    assert commanded.done.returncode == 1
    assert len(diverged) == len(candidates) / 2 == 5 * 2 * 2
    assert set(diverged["status"]) == {"failed"}
    assert diverged["reason"].str.startswith("diverged").all()
    assert set(commanded.rows.drop(diverged.index)["status"]) == {"ok"}
    assert "diverged" in commanded.done.stdout


def test_it_ends_with_a_heatmap_a_ranking_and_the_winner(commanded):
    summary = pd.read_csv(commanded.out / "summary.csv")
    assert summary[CHOSEN_ON][0] == pytest.approx(
        summary.query("role == 'candidate'")[CHOSEN_ON].max()
    )
    for shown in ("F1 gain", "(simulated)", "jitter+drop-nodes", "Best on validation"):
        assert shown in commanded.done.stdout
    assert (commanded.out / "figures" / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    origin = Stored.read(commanded.out / "best").meta["origin"]
    own = commanded.rows[commanded.rows["trial"] == summary["trial"][0]]
    assert origin["trial"] == summary["trial"][0]
    assert origin["metrics"][CHOSEN_ON] == pytest.approx(own[CHOSEN_ON].max(), abs=1e-12)


def test_the_gain_is_against_the_baseline_pair_with_the_same_seed_and_settings(commanded):
    ok = commanded.rows.query("status == 'ok' and role == 'candidate'")
    baseline = ok.query("positive == 'identity' and negative == 'perm-all-edges'")
    joined = ok.merge(baseline, on=["seed", "detector"], suffixes=("", "_base"))
    assert len(joined) == len(ok)
    expected = 100 * (joined["f1"] - joined["f1_base"]) / joined["f1_base"]
    np.testing.assert_allclose(joined["f1_gain"], expected, atol=1e-9)
    assert commanded.rows.query("role == 'control'")["f1_gain"].isna().all()


def test_a_worker_gives_the_numbers_of_the_plain_trainer(commanded, flows_file):
    config = ContrastiveConfig(positive="drop-edges", negative="mask-edges", epochs=8, width=8)
    (result,) = train(dataset.prepare(read_flows(flows_file), config), config, [1])
    rows = commanded.rows.query("positive == 'drop-edges' and detector == 'isolation-forest'")
    assert rows.query("negative == 'mask-edges' and seed == 1 and lr < 1")[
        "pr_auc"
    ].item() == pytest.approx(result.metrics["pr_auc"])


def test_mlflow_has_a_parent_and_a_child_for_each_trial(commanded):
    client = open_client(f"sqlite:///{commanded.folder}/runs/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(commanded.out.name).experiment_id])
    children = {run.data.tags.get("sweeps.trial"): run for run in runs}
    parent = children.pop(None).info.run_id
    assert len(runs) - 1 == len(children) == commanded.rows["trial"].nunique()
    assert "figures/heatmap.png" in [file.path for file in client.list_artifacts(parent, "figures")]
    for trial, rows in commanded.rows.groupby("trial"):
        run, row = children[trial], rows.iloc[0]
        assert run.data.tags["mlflow.parentRunId"] == parent
        assert run.info.run_name == row["name"]
        assert run.info.status == {"ok": "FINISHED", "failed": "FAILED"}[row["status"]]
        assert {"dataset_digest", "code_version"} <= set(run.data.params)
        if (row["status"], row["role"]) == ("ok", "candidate"):
            assert run.data.params["positive"] == row["positive"]
            assert len(client.get_metric_history(run.info.run_id, "loss")) == SMALL["epochs"]
            for metric in ("f1", "pr_auc", "f1_gain"):
                assert run.data.metrics[metric] == pytest.approx(rows[metric].mean(), abs=1e-9)


def test_the_recorded_spec_reruns_the_sweep_and_finds_nothing_to_do(commanded):
    before = [(commanded.out / name).read_bytes() for name in ("journal.jsonl", "results.csv")]
    again = run_command(commanded.folder, "run", commanded.out / "sweep.yaml")
    assert f"{len(commanded.rows)} results already there" in again.stderr
    assert before == [
        (commanded.out / name).read_bytes() for name in ("journal.jsonl", "results.csv")
    ]


def test_widening_runs_only_what_is_new_and_narrowing_loses_nothing(tmp_path, flows_file):
    def run(folder="out", **settings):
        results = run_without_ray(
            tmp_path / folder, "augmentations", flows_file, **SMALL | settings
        )
        return results.rows, results.folder.journal_file.read_text().splitlines()

    narrow, first_lines = run(pair="drop-nodes/mask-edges")
    wide, lines = run(**GRID, seeds=3)
    assert lines[: len(first_lines)] == first_lines
    assert len(lines) == len(wide) == (4 + 4) * 3
    fresh = run("fresh", **GRID, seeds=3)[0]
    pd.testing.assert_frame_equal(wide.drop(columns="seconds"), fresh.drop(columns="seconds"))
    again, last_lines = run(pair="drop-nodes/mask-edges")
    pd.testing.assert_frame_equal(again, narrow)
    assert last_lines == lines


def test_a_folder_of_another_study_or_other_data_is_refused_and_left_whole(tmp_path, flows_file):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    run_without_ray(tmp_path / "out", "augmentations", flows_file, **GRID, **SMALL)
    before, other = contents(), Traffic(flows=3000, seed=1).write_csv(tmp_path / "flows.csv")
    for study, data, reason in (("rates", flows_file, "study"), ("augmentations", other, "data")):
        with pytest.raises(InputError, match=f"other {reason}"):
            run_without_ray(tmp_path / "out", study, data, **SMALL)
    assert contents() == before


@pytest.mark.parametrize("detection", [{}, {"sees": "both", "detector": "hbos", "pooling": "both"}])
def test_test_labels_change_no_weight_threshold_or_winner(
    tmp_path, flows_file, monkeypatch, detection
):
    table = read_flows(flows_file)
    split = split_flows(table, ContrastiveConfig())
    monkeypatch.setattr(dataset, "split_flows", lambda *_, **__: split)

    def sweep_with_shuffled_labels(name, rows):
        order = np.arange(len(table))
        order[rows] = np.random.default_rng(0).permutation(rows)
        labels = Labels(table.labels.attack[order], table.labels.classes[order])
        monkeypatch.setattr(datasets, "read", lambda *_: replace(table, labels=labels))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / f"{name}-cache"))
        settings = GRID | SMALL | detection
        results = run_without_ray(tmp_path / name, "augmentations", flows_file, **settings)
        model = Stored.read(tmp_path / name / "best")
        candidates = results.finished("flows")
        thresholds = [
            [d["threshold"] for d in results.details(results.trials[key])]
            for key in candidates["trial"]
        ]
        choices = candidates["name"].tolist(), thresholds, model.meta["origin"]["seed"]
        return choices, model.arrays, candidates["roc_auc"].mean()

    choices, arrays, roc_auc = sweep_with_shuffled_labels("true", split.held_out[:0])
    shuffled = sweep_with_shuffled_labels("test", split.held_out[split.test])
    assert shuffled[0] == choices
    np.testing.assert_equal(shuffled[1], arrays)
    assert shuffled[2] < roc_auc
    # The same check does notice labels that are read.
    assert sweep_with_shuffled_labels("validation", split.held_out[split.validation])[0] != choices


def test_several_datasets_get_a_winner_each_and_their_rankings_are_compared(tmp_path):
    other = Traffic(flows=3000, hosts=300, links=700, seed=1).write_csv(tmp_path / "=other.csv")
    settings = (
        SMALL
        | GRID
        | {"epochs": 40, "lr": 0.05, "positive": ["identity", "drop-nodes", "mask-edges"]}
    )
    first = Traffic(flows=3000, hosts=300, links=700).write_csv(tmp_path / "flows.csv")
    results = run_without_ray(tmp_path / "out", "augmentations", first, other, **settings)
    assert sorted(path.name for path in (tmp_path / "out" / "best").iterdir()) == ["flows", "other"]
    assert set(pd.read_csv(tmp_path / "out" / "summary.csv")["dataset"]) == {"flows", "'=other"}
    said = " ".join(report_of(results).verdict("=other"))
    for subject in ("Spearman", "untrained encoder", "raw flows", "claim that pairs", "`identity`"):
        assert subject in said
    crossed = results.rows_of("flows").query("positive == 'drop-nodes'")["f1_gain"].mean()
    assert kind_table(results, "flows").loc["topological", "attributive"] == pytest.approx(crossed)


def test_the_rates_study_draws_gain_against_n(tmp_path, flows_file):
    results = run_without_ray(tmp_path, "rates", flows_file, rate=[10, 90], **SMALL)
    assert len(results.finished("flows")) == 4 * 2 + 1  # the baseline pair reads no N
    lines = report_of(results).presentation.figures(results)["rates"].axes[0].get_lines()
    drawn = next(line for line in lines if line.get_label() == "drop-edges / perm-all-edges")
    expected = results.rows.query("positive == 'drop-edges'").groupby("rate")["f1_gain"].mean()
    np.testing.assert_allclose(drawn.get_xydata(), expected.reset_index().to_numpy(float))


def test_the_papers_protocol_says_what_it_leaks(tmp_path, flows_file):
    results = run_without_ray(
        tmp_path, "augmentations", flows_file, preset="paper", **GRID, **SMALL
    )
    assert "chosen on the very flows" in report_of(results).verdict("flows")[-1]


def test_an_earlier_commands_model_is_not_offered_as_the_winner(tmp_path, flows_file, capsys):
    for lr, offered in ((0.002, True), (1e30, False)):
        settings = SMALL | {"pair": "identity/identity", "lr": lr}
        show_results(run_without_ray(tmp_path, "augmentations", flows_file, **settings))
        assert ("Model:" in capsys.readouterr().out) == offered


def test_a_winner_is_saved_when_a_setting_that_it_ignores_was_changed(tmp_path, flows_file):
    settings = SMALL | {"cut": "class", "tasks": 2, "top": 10, "alpha": "paper"}
    assert run_without_ray(tmp_path, "alpha", flows_file, **settings).saved_origin("flows")
