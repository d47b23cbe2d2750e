"""A verdict says no more than the results show."""

import subprocess
import sys

import pytest

from ids.results import CHOSEN_ON
from sweeps.methods import report_of
from sweeps.methods.contrastive.findings import against_controls
from tests.sweeping import environment, run_without_ray, without_figures


@pytest.fixture(scope="module")
def rates(flows_file, tmp_path_factory):
    settings = {"pair": "drop-nodes/perm-all-edges", "seeds": 3, "epochs": 2, "width": 8}
    return run_without_ray(tmp_path_factory.mktemp("rates"), "rates", flows_file, **settings)


def test_the_baseline_is_one_candidate_whatever_the_rates(rates):
    assert len(rates.finished("flows")) == 9 + 1
    assert "Of 10 candidates" in " ".join(report_of(rates).verdict("flows"))


@pytest.mark.parametrize(
    ("untrained", "said"),
    [
        ([0.6, 0.74, 0.88], "These seeds cannot show whether training helps"),
        ([0.741, 0.742, 0.740], "Training helps"),
        ([0.868, 0.869, 0.867], "Training adds less than 1 point"),
        ([0.95, 0.951, 0.949], "Training does harm"),
    ],
)
def test_an_inconclusive_test_is_not_taken_for_no_effect(rates, untrained, said):
    results = type(rates).read(rates.folder)
    results.rows["f1"] = 0.868
    results.rows.loc[results.rows["control"] == "untrained", "f1"] = untrained
    assert said in " ".join(against_controls(results, "flows"))


@pytest.mark.parametrize(
    ("failed", "answer"),
    [
        ("identity", "The winner cannot be compared with the baseline (identity / perm-all-edges)"),
        ("drop-nodes", "No pair and rate has run all its seeds, so none can be compared"),
    ],
)
def test_a_failure_is_not_taken_for_a_result(rates, failed, answer):
    results = type(rates).read(rates.folder)
    results.rows.loc[results.rows["positive"] == failed, "status"] = "failed"
    assert report_of(results).presentation.answer(results, "flows")[0].startswith(answer)


def test_controls_are_said_to_be_above_the_winner_on_validation(rates):
    results = type(rates).read(rates.folder)
    results.rows[CHOSEN_ON] = (results.rows["control"] == "untrained").astype(float)
    said = " ".join(report_of(results).verdict("flows"))
    assert "above the winner on the validation flows (untrained)." in said


def test_an_unfinished_sweep_says_so_in_its_very_first_sentence(rates):
    results = type(rates).read(rates.folder)
    next(iter(results.trials.values())).seeds.append(3)
    results.rows["expected_f1"] = 0.5
    assert report_of(results).verdict("flows")[0].startswith("So far: No candidate is fit")


@pytest.mark.parametrize("preset", [None, "paper"])
def test_the_test_flows_are_said_to_choose_nothing_only_where_that_holds(
    flows_file, tmp_path, preset
):
    with without_figures():
        results = run_without_ray(
            tmp_path, "compare", flows_file, preset=preset, method="trees", trees=3, seeds=1
        )
    said = (tmp_path / "report.html").read_text(encoding="utf-8")
    said += " ".join(report_of(results).verdict("flows"))
    for claim in ("the test flows only measure it", "The ranking reads no test flow"):
        assert (claim in said) == (preset is None)


def test_reading_a_folder_and_writing_its_report_import_no_torch(rates, tmp_path):
    program = (
        "import sys, sweeps; from sweeps.cli import app; sweeps.load_results(sys.argv[1]);"
        "app(['report', sys.argv[1]], standalone_mode=False);"
        "print({'torch', 'ray', 'sweeps.analysis.results'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, rates.folder.path]
    said = subprocess.check_output(command, env=environment(tmp_path), text=True)
    assert said.splitlines()[-1] == "{'sweeps.analysis.results'}"
