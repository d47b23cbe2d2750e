"""What release 0.1 stored opens whole.

format-1.tar.xz was made by commit 79347f3 from simulated flows: three sweeps' folders (without
their figures and page), three models, and the scores that each gave. It must never be made anew.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweeps
from sweeps.cli import app

SCORED = {
    **dict.fromkeys(("augmentations", "search", "neighbours"), "held-out.csv"),
    **dict.fromkeys(("fitted", "buffer"), "later.csv"),
    "updated": "third.csv",
}


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", SCORED)
def test_a_model_keeps_its_scores_also_when_it_is_saved_again(stored, name):
    sweeps.load_model(stored / name).save(stored / "again")
    expected = pd.read_csv(stored / f"scores-{name}.csv")
    assert 0 < expected["attack"].mean() < 1
    for folder in (name, "again"):
        scored = sweeps.load_model(stored / folder).score(stored / SCORED[name])
        np.testing.assert_allclose(scored["score"], expected["score"], rtol=1e-4, atol=1e-4)
        assert scored["attack"].tolist() == expected["attack"].tolist()


def test_a_model_can_be_trained_further(stored):
    fitted = sweeps.load_model(stored / "augmentations").fit(stored / "later.csv", 0.1)
    assert 0 < fitted.score(stored / "later.csv")["attack"].mean() < 0.3
    found = sweeps.load_model(stored / "buffer").update(stored / "third.csv").origin["update"]
    assert len(found["old"]) == 2 and found["new"]["f1_after"] > 0.6


@pytest.mark.parametrize("name", ["augmentations", "search", "buffer"])
def test_a_sweeps_folder_gives_its_results_its_winner_and_its_report(stored, name):
    folder = stored / name
    rows, summary = (pd.read_csv(folder / f"{table}.csv") for table in ("results", "summary"))
    journal = (folder / "journal.jsonl").read_bytes()
    assert len(sweeps.load_results(folder)) == len(rows)

    said = CliRunner().invoke(app, ["report", str(folder)], catch_exceptions=False).stdout
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv")[rows.columns], rows)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "summary.csv")[summary.columns], summary)
    assert f"Model:   {folder / 'best'}" in said
    assert summary["name"][0] in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "journal.jsonl").read_bytes() == journal
