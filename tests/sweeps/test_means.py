"""`load_results(by=…)` averages over seeds, and over nothing else."""

import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import sweeps
from ids.flows.simulate import Traffic
from ids.results import CHOSEN_ON
from sweeps.tracking.tidy import means, tidy
from tests.sweeping import environment, run_without_ray, without_figures

TINY = {"seeds": 2, "epochs": 2, "width": 8}
BY = ["positive", "negative"]


@pytest.fixture(scope="module")
def swept(flows_file, tmp_path_factory):
    """Two sweeps on different files of one name. Only the second has two pairs and detectors."""
    folder = tmp_path_factory.mktemp("means")
    other = Traffic(flows=1500, seed=1).write_csv(folder / "flows.csv")
    wider = {"pair": "drop-nodes/mask-edges", "detector": ["pca", "hbos"]}
    with without_figures():
        both = [
            run_without_ray(folder / name, "augmentations", data, **TINY, **settings)
            for name, data, settings in (
                ("one", flows_file, {"pair": "identity/perm-all-edges"}),
                ("two", other, wider),
            )
        ]
    summary = pd.concat([results.summary for results in both]).set_index("trial")
    return SimpleNamespace(both=both, folders=[r.folder.path for r in both], summary=summary)


def test_datasets_detectors_and_controls_stay_apart(swept):
    found = sweeps.load_results(*swept.folders, by=BY)
    expected = swept.summary.loc[found["trial"]]
    assert len(found) == len(swept.summary) and set(found["results"]) == {2}
    assert found["f1"].tolist() == pytest.approx(expected["f1"].tolist())
    assert found["name"].tolist() == expected["name"].tolist()
    assert found["dataset"].nunique() == 2
    assert not found.duplicated(["dataset", *BY, "detector", "name"]).any()
    for _, group in found.groupby(["dataset", "role"]):
        assert group[CHOSEN_ON].is_monotonic_decreasing


@pytest.mark.parametrize("by", ["sweep", "seed", "trial", "role", "f1", "width"])
def test_any_column_can_lead(swept, by):
    found = sweeps.load_results(*swept.folders, by=by)
    assert found["results"].sum() == 2 * len(swept.summary)
    assert by in found and found.columns.is_unique


def test_a_table_of_release_0_1_has_the_same_means_in_any_order_of_columns(swept):
    table = tidy(swept.both[1])
    old = table[table.columns[::-1]]
    old.attrs = {}
    pd.testing.assert_frame_equal(means([old], BY), means([table], BY), check_like=True)


def test_reading_results_imports_no_torch(swept, tmp_path):
    program = "import sys, sweeps; sweeps.load_results(*sys.argv[1:], by='positive'); "
    program += "print('torch' in sys.modules)"
    command = [sys.executable, "-c", program, *swept.folders]
    done = subprocess.run(command, env=environment(tmp_path), capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
