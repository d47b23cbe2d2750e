"""What the report of every study must do: answer first, list all, and print commands that work."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from ids.flows.simulate import Traffic
from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import default_of
from sweeps.cli import app
from sweeps.methods import report_of
from sweeps.report.commands import command, next_steps
from sweeps.report.terminal import show
from sweeps.spec.options import parse_assignments
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec
from sweeps.store.folder import SweepFolder
from sweeps.tracking import mlflow_store
from sweeps.tracking.runs import PARENT_TAG, TRIAL_TAG
from tests.sweeping import run_without_ray, without_figures

QUICK = {"seeds": 2, "epochs": 2, "width": 8}
SEARCH = {"trials": 7, "finalists": 1}
REPLAY = {"sampler": ["mean-of-feature", "random"], "buffer": [20, 50]}
STUDIES = {
    "augmentations": {"positive": ["identity", "drop-nodes"], "negative": "mask-edges"},
    "rates": {"pair": "drop-edges/mask-edges", "rate": range(5, 70, 5), "seeds": 1},
    "search": SEARCH | {"detector": ["pca", "hbos"]},
    "compare": {"trees": 5, "target": "class", "method": ["fn-gnn", "trees", "graphids"]},
    "best": SEARCH | {"trees": 5},
    "buffer": REPLAY,
    "alpha": {"alpha": ["paper", "balanced"], "sampler": "random", "buffer": 20},
    "replay-search": REPLAY | {"trials": 3},
}


@pytest.fixture(scope="module", params=STUDIES)
def swept(request, tmp_path_factory):
    folder, study = tmp_path_factory.mktemp(request.param), request.param
    files = [
        Traffic(1200, 40, 120, 0.2, period=period).write_csv(folder / f"day_{period} & co.csv")
        for period in ((1, 2) if "sampler" in STUDIES[study] else (1,))
    ]
    store = f"sqlite:///{folder}/mlflow.db"
    with without_figures():
        return run_without_ray(
            folder / "out", study, *files, tracking_uri=store, **QUICK | STUDIES[study]
        )


def test_the_terminal_answers_first_and_the_statistics_come_last(swept, capsys):
    show(report := report_of(swept))
    said, verdict = capsys.readouterr().out, report.verdict_in_parts(swept.datasets[0])
    parts = (*verdict.answer, *verdict.expected, "sweeps score", *verdict.statistics)
    places = [said.index(part) for part in parts]
    assert places == sorted(places)
    assert len(said[: places[0]].split("\n")) <= 3
    assert len(verdict.answer) <= 4


def test_every_configuration_is_in_the_ranking(swept):
    ranking = pd.read_csv(swept.folder.path / "tables/ranking.csv")
    assert sorted(ranking["f1"]) == pytest.approx(sorted(swept.summary["f1"]))
    assert ranking["name"][0].startswith(swept.summary["name"][0])


def test_a_search_is_compared_with_the_configuration_that_it_started_from(swept):
    names = pd.read_csv(swept.folder.path / "tables/ranking.csv")["name"]
    assert names.str.endswith("(default)").sum() == bool(swept.study.search)
    said = " ".join(report_of(swept).verdict(swept.datasets[0]))
    assert "not among its finalists" not in said
    assert ("count as finalists too" in said) == (swept.study.name == "replay-search")


def test_the_default_of_another_method_has_that_methods_defaults(flows_file, tmp_path):
    settings = {"method": "combined", "trees": 3, "forest": "extra-trees", "leaf": 1, "seeds": 1}
    with without_figures():
        run_without_ray(
            tmp_path,
            "best",
            flows_file,
            detector=["pca", "nearest-neighbour"],
            pooling="both",
            trials=2,
            **settings,
        )
    results = Results.read(SweepFolder(tmp_path))
    results.rows[CHOSEN_ON] = (results.rows["detector"] == "pca").astype(float)
    assert results.trials[default_of(results, "flows")].settings["detector"] == "nearest-neighbour"


def test_the_printed_commands_score_and_train_the_same_winner(swept, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(swept.spec.data[0], "FLOWS")
    scoring, training = (
        shlex.split(step) for _, step in next_steps(report_of(swept), swept.datasets[0])
    )
    with without_figures():
        for words in (scoring, [*training, "--set=executor=in-process"]):
            assert CliRunner().invoke(app, words[1:], catch_exceptions=False).exit_code == 0
    assert len(pd.read_csv("scores.csv")) == 1200
    alone = Results.read(
        SweepFolder(Path(training[training.index("--out") + 1]))
    ).summary.set_index("trial")
    winner = swept.summary.iloc[0]
    assert alone[CHOSEN_ON][winner["trial"]] == winner[CHOSEN_ON]
    assert (alone["role"] == "candidate").sum() <= (2 if swept.study.settings.in_sequence else 1)


def test_the_command_of_an_unfinished_report_finishes_it(flows_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with without_figures():
        whole = run_without_ray(tmp_path / "out", "compare", flows_file, method="trees", trees=3)
        journal, scores = whole.folder.journal_file, list(whole.rows["f1"])
        journal.write_bytes(journal.read_bytes().splitlines(keepends=True)[0])
        ((_, finishing),) = next_steps(report_of(Results.read(whole.folder)), "flows")
        assert CliRunner().invoke(app, shlex.split(finishing)[1:]).exit_code == 0
    assert list(Results.read(whole.folder).rows["f1"]) == scores


def asked_by(line):
    words = shlex.split(line)
    first = words.index("--set")
    return Spec(study=words[2], data=words[3:first], set=parse_assignments(words[first + 1 :: 2]))


def test_the_command_of_the_whole_sweep_asks_for_the_same(swept):
    assert list(resolve(asked_by(command(swept.spec))).configs()) == list(
        resolve(swept.spec).configs()
    )


@pytest.mark.parametrize("settings", [{"epochs": 500}, {"method": ["fn-gnn", "graphids"]}])
def test_the_command_keeps_each_methods_own_values(settings):
    resolved = resolve(Spec.of({"study": "compare", "data": "flows.csv", "set": settings}))
    assert list(resolve(asked_by(command(resolved.spec))).configs()) == list(resolved.configs())


def test_mlflows_view_has_the_winner_first_and_the_chart_of_the_question(swept):
    client = mlflow_store.open_client(f"sqlite:///{swept.folder.path.parent}/mlflow.db")
    experiment = client.get_experiment_by_name("out")
    view = json.loads(json.loads(experiment.tags["mlflow.sharedViewState.candidates"])["state"])
    order = [f"{view['orderByKey']} DESC"]
    runs = client.search_runs([experiment.experiment_id], view["searchFilter"], order_by=order)
    winner = swept.summary.iloc[0]
    assert runs[0].data.tags[TRIAL_TAG] == winner["trial"]
    parent = client.get_run(runs[0].data.tags[PARENT_TAG]).data
    assert parent.metrics["expected_f1"] == pytest.approx(winner["expected_f1"])
    assert (parent.params["winner"], parent.params["method"]) == (winner["name"], winner["method"])

    chart = view["compareRunCharts"][0]
    for axis in (chart["xaxis"], chart["yaxis"]):
        assert any(axis["key"] in getattr(run.data, f"{axis['type'].lower()}s") for run in runs)
    if swept.study.name == "buffer":
        assert chart["yaxis"]["key"] == "forgetting"
        assert {run.data.params["strategy"] for run in runs} == {"replay", "finetune"}


def test_every_table_compiles_with_latex(swept, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex")
    tables = [file.read_text(encoding="utf-8") for file in swept.folder.path.glob("tables/*.tex")]
    assert len(tables) >= 3
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    source = "\n\n".join([start, *tables, r"\end{document}"])
    (tmp_path / "all.tex").write_text(source, encoding="utf-8")
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(latex, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def test_a_tie_is_shown_as_one(flows_file, tmp_path):
    with without_figures():  # these two differ in a setting that changes nothing
        results = run_without_ray(
            tmp_path, "compare", flows_file, method="trees", trees=5, labels=["all", 10**6], seeds=2
        )
    assert "It ties with one other configuration" in " ".join(report_of(results).verdict("flows"))
    assert list(pd.read_csv(tmp_path / "tables/ranking.csv")["place"]) == ["1 (tie)"] * 2
