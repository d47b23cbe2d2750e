"""A verdict says no more than the results show."""

import subprocess
import sys

import pytest

from sweeps.methods import report_of
from sweeps.methods.contrastive.findings import against_controls
from tests.sweeping import environment, run_without_ray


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


def test_reading_a_folder_and_writing_its_report_import_no_torch(rates, tmp_path):
    program = (
        "import sys, sweeps; from sweeps.cli import app; sweeps.load_results(sys.argv[1]);"
        "app(['report', sys.argv[1]], standalone_mode=False);"
        "print({'torch', 'ray', 'sweeps.analysis.results'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, rates.folder.path]
    said = subprocess.check_output(command, env=environment(tmp_path), text=True)
    assert said.splitlines()[-1] == "{'sweeps.analysis.results'}"
