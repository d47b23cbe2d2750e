import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.simulate import Traffic
from ids.models import load_model
from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import beats_the_baseline
from sweeps.methods import report_of
from sweeps.methods.replay import intervals
from sweeps.methods.replay.findings import findings, what_is_enough
from tests.sweeping import PROJECT, run_command, run_without_ray

QUICK = {"seeds": 2, "epochs": 10, "width": 8, "lr": 0.02}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    periods = (Traffic(1200, attack_share=0.2, period=period) for period in range(3))
    return [flows.write_csv(folder / f"period-{flows.period}.csv") for flows in periods]


@pytest.fixture(scope="module")
def swept(tasks, tmp_path_factory):
    axes = {"buffer": [20, 100], "sampler": ["mean-of-feature", "random"]}
    return run_without_ray(tmp_path_factory.mktemp("out"), "buffer", *tasks, **QUICK, **axes)


def concluded(swept, val_f1):
    """What is said, were the validation F1 of these configurations as given, and else 0.5."""
    results = Results.read(swept.folder)
    results.rows[CHOSEN_ON] = results.rows["name"].map(val_f1).fillna(0.5)
    (dataset,) = results.datasets
    return " ".join([*what_is_enough(results, dataset), *findings(results, dataset)])


def test_each_bound_runs_once_and_the_tables_have_the_replay_columns(swept):
    rows = pd.read_csv(swept.folder.path / "results.csv")
    assert rows.groupby(["role", "strategy"]).size().to_dict() == {
        ("candidate", "replay"): 8,
        ("control", "finetune"): 2,
        ("control", "joint"): 2,
    }
    assert rows["forgetting"].notna().all()
    np.testing.assert_allclose(rows[[f"f1_task_{n}" for n in (1, 2, 3)]].mean(axis=1), rows["f1"])


def test_the_saved_winner_is_a_candidate_with_its_buffer(swept):
    model = load_model(swept.folder.path).trained.scorer
    assert model.config.described() == swept.winner(swept.datasets[0]).settings
    assert sum(map(len, model.buffer)) == model.config.buffer


@pytest.mark.parametrize(
    ("val_f1", "conclusion"),
    [
        (
            {"joint": 0.95, "random buffer=100": 0.949, "random buffer=20": 0.942},
            "20 flows are enough, the smallest size tried. With random buffer=20, the model ends "
            "within 1 point of keeping every flow",
        ),
        (
            {"joint": 0.95, "random buffer=100": 0.949, "random buffer=20": 0.938},
            "100 flows are enough. With",
        ),
        ({"joint": 0.95, "random buffer=100": 0.92}, "the best is 3.0 points short"),
        ({"joint": 0.95, "finetune": 0.945}, "These tasks need no buffer"),
        (
            {"joint": 0.9, "finetune": 0.9, "random buffer=100": 0.95},
            "100 flows are enough. With random buffer=100, the model ends no worse on the "
            "validation flows than by keeping every flow",
        ),
        (
            {"joint": 0.9, "random buffer=100": 0.95, "random buffer=20": 0.945},
            "With random buffer=20, the model ends within 1 point of the winner",
        ),
    ],
)
def test_how_small_a_buffer_is_enough_is_decided_on_validation(swept, val_f1, conclusion):
    assert conclusion in concluded(swept, val_f1)


@pytest.mark.parametrize(
    ("scores", "advice"),
    [
        ([0.9, 0.88, 0.9], "never retrained, it scores 0.900. Retrain every period"),
        ([0.9, 0.895, 0.7], "A new model every 2 periods stays within 1 point"),
        ([0.9, 0.895, 0.91], "these periods needed no retraining"),
        ([0.9], "scores F1 0.900. It takes three periods or more"),
    ],
)
def test_the_findings_say_how_often_to_retrain(swept, scores, advice, monkeypatch):
    monkeypatch.setattr(Results, "details", lambda *_: [{"f1_by_interval": scores}])
    assert advice in concluded(swept, {})


@pytest.mark.parametrize(
    ("leads", "answer"),
    [
        ({}, "No sampler beats its own baseline by more than chance."),
        (
            {"random buffer=100": 5},
            "The best sampler beats its baseline (mean-of-feature buffer=100) by 5.0 points.",
        ),
        (
            {"random buffer=20": 5},
            "The winner does not beat its baseline (mean-of-feature buffer=100) on the test flows, "
            "though another sampler beats its own baseline.",
        ),
    ],
)
def test_one_of_several_baselines_is_not_taken_for_everyones(swept, leads, answer):
    results = Results.read(swept.folder)
    rows, (dataset,) = results.rows, results.datasets
    rows[CHOSEN_ON] = np.where(rows["name"] == "random buffer=100", 0.9, 0.5)
    rows["f1_lead"] = rows["name"].map(leads).fillna(0.0).where(rows["role"] == "candidate")
    assert beats_the_baseline(results, dataset, "sampler") == answer


def test_a_size_that_did_not_finish_was_tried_too(swept):
    results, (dataset,) = Results.read(swept.folder), swept.datasets
    results.rows[CHOSEN_ON] = np.where(results.rows["strategy"] == "finetune", 0.5, 0.9)
    winner = results.winner(dataset)
    results.trials["small"] = replace(winner, key="small", settings=winner.settings | {"buffer": 5})
    assert what_is_enough(results, dataset)[0] == "20 flows are enough."


def test_the_ranking_names_every_baseline(swept):
    names = pd.read_csv(swept.folder.path / "tables/ranking.csv")["name"]
    assert {name for name in names if name.endswith("(baseline)")} == {
        f"mean-of-feature buffer={size} (baseline)" for size in (20, 100)
    }


def test_the_report_has_the_score_on_the_next_period(swept):
    (table,) = intervals.table(swept, swept.datasets[0])
    assert table.frame["a new model"].tolist() == ["every period", "never"]
    assert table.frame["winner"][0] == pytest.approx(swept.summary["next_f1"][0])
    assert "How often to retrain" in (swept.folder.path / "report.html").read_text("utf-8")


def test_the_figures_show_the_summarys_numbers(swept):
    figures, summary = report_of(swept).presentation.figures(swept), swept.summary.set_index("name")
    assert {path.stem for path in (swept.folder.path / "figures").glob("*.png")} >= set(figures)
    lines = {line.get_label(): line.get_ydata() for line in figures["buffer"].axes[0].lines}
    forgetting = summary["forgetting"]
    assert list(lines["random"]) == list(forgetting[["random buffer=20", "random buffer=100"]])
    assert lines["fine-tuning"][0] == forgetting["finetune"]

    by_task = summary[["f1_task_1", "f1_task_2", "f1_task_3"]]
    _, finetuned, replayed = (ax.containers[0].datavalues for ax in figures["stages"].axes)
    np.testing.assert_allclose(finetuned, by_task.loc["finetune"])
    np.testing.assert_allclose(replayed, by_task.iloc[0])
    assert "simulated" in figures["stages"].get_suptitle()


def test_each_panel_of_the_alpha_figure_has_the_bounds_of_its_own_settings(tasks, tmp_path):
    axes = {"alpha": ["paper", 0.5], "edges": ["source", "none"]}
    results = run_without_ray(tmp_path, "alpha", *tasks[:2], **QUICK, **axes)
    summary = results.summary.set_index("name")
    panels = report_of(results).presentation.figures(results)["alpha"].axes
    assert len(panels) == 2
    for ax in panels:
        points = {line.get_label(): line.get_xydata()[0].tolist() for line in ax.lines}
        joint = summary.loc["joint " + re.search(r"edges=\w+", ax.get_title())[0]]
        assert set(points) == {"paper (baseline)", "0.5", "fine-tuning", "joint training"}
        assert points["joint training"] == [joint["f1_task_2"], joint["f1_task_1"]]


def test_one_dataset_needs_a_cut_and_nothing_is_written_without_it(tasks, tmp_path):
    with pytest.raises(InputError, match="at least two tasks"):
        run_without_ray(tmp_path / "out", "alpha", tasks[0])
    assert not (tmp_path / "out").exists()
    settings = QUICK | {"cut": "class", "alpha": "paper", "buffer": 0}
    results = run_without_ray(tmp_path / "out", "alpha", tasks[0], **settings)
    assert results.rows["f1_task_3"].notna().all()


@pytest.mark.slow
def test_the_manuals_own_sampler_and_policy_join_a_sweep(tasks, tmp_path):
    manual = (PROJECT / "docs" / "replay.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    settings = QUICK | {"sampler": "least-sure", "alpha": "fading"}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    done = run_command(tmp_path, "run", "alpha", *tasks, "--plugin=mine.py", "--out=out", *options)
    assert done.returncode == 0, done.stderr
    summary = pd.read_csv(tmp_path / "out" / "summary.csv").set_index("sampler")
    assert summary.loc["least-sure", ["alpha", "n_seeds"]].tolist() == ["fading", 2]
