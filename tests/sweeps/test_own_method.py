"""The manual's plug-in methods, encoders and objectives, with no edit to the project."""

import re
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import sweeps
from ids.contrastive.encoders import ENCODERS
from ids.contrastive.objectives import OBJECTIVES
from ids.flows.simulate import Traffic
from ids.method import METHODS
from sweeps.spec import plugins
from tests.sweeping import PROJECT, assert_one_run_a_trial, run_command, run_without_ray

QUICK = {"pair": "identity/perm-all-edges", "seeds": 2, "epochs": 2, "width": 8}


@pytest.fixture
def plugin(tmp_path):
    """Writes one of the manual's files, and unregisters its parts afterwards."""
    manual = (PROJECT / "docs/extending.md").read_text(encoding="utf-8")

    def write(name):
        (tmp_path / name).write_text(re.search(rf"```python\n# {name}\n(.*?)```", manual, re.S)[1])
        return tmp_path / name

    with patch.dict(METHODS), patch.dict(ENCODERS), patch.dict(OBJECTIVES):
        yield write
    plugins.load.cache_clear()


@pytest.mark.slow
def test_a_method_is_swept_beside_anomal_e_tracked_reported_saved_and_scored(plugin, tmp_path):
    flows = Traffic(3000, attack_share=0.15).frame()
    # These attacks lie far from the centre, but are spread over all hosts.
    flows["Label"] = (np.arange(len(flows)) % 10 == 0).astype(int)
    flows.loc[flows["Label"] == 1, "IN_BYTES":"OUT_PKTS"] *= 10**6
    flows.drop(columns="Attack").to_csv(tmp_path / "flows.csv", index=False)
    settings = QUICK | {"method": "anomal-e,centroid", "norm": "1,4"}
    options = ["--plugin", plugin("centroid.py"), *(f"--set={k}={v}" for k, v in settings.items())]
    done = run_command(tmp_path, "run", "augmentations", "flows.csv", "--out=out", *options)
    assert done.returncode == 0, done.stderr

    summary = pd.read_csv(tmp_path / "out/summary.csv").query("role == 'candidate'")
    assert summary["method"].tolist() == ["centroid", "centroid", "anomal-e"]
    assert summary["f1_gain"][0] == pytest.approx(
        100 * (summary["f1"][0] / summary["f1"][2] - 1), 0.05
    )
    assert f"Best on validation: centroid norm={summary['norm'][0]:.0f}" in done.stdout
    assert "centroid norm=1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert_one_run_a_trial(f"sqlite:///{tmp_path}/runs/mlflow.db", tmp_path / "out")

    with pytest.raises(sweeps.InputError, match=r"add --plugin centroid\.py"):
        sweeps.load_model(tmp_path / "out")
    plugins.load(plugins.Plugin.read(tmp_path / "centroid.py"))
    flagged = sweeps.load_model(tmp_path / "out").score(flows)["attack"]
    f1 = f1_score(flows["Label"], flagged, average="macro")
    assert f1 == pytest.approx(summary["f1"][0], abs=0.05)
    assert f1 > summary["f1"][2] + 0.1


def test_a_search_tries_a_method_and_its_settings(plugin, flows_file, tmp_path):
    settings = {"method": ["anomal-e", "centroid"], "norm": [1, 2], "trials": 12, "finalists": 1}
    results = run_without_ray(
        tmp_path / "out", "search", flows_file, plugins=[plugin("centroid.py")], **QUICK, **settings
    )
    assert set(results.rows.query("method == 'centroid'")["norm"]) == {1, 2}
    assert results.failures.empty


@pytest.mark.slow
def test_an_encoder_is_swept_through_ray_with_its_own_setting_and_scores(
    plugin, flows_file, tmp_path
):
    file = plugin("gine.py")
    assert len(file.read_text().splitlines()) <= 30
    settings = QUICK | {"encoder": "gine", "dropout": "0,0.2", "pair": "drop-edges/mask-edges"}
    options = ["--plugin", file, *(f"--set={key}={value}" for key, value in settings.items())]
    done = run_command(tmp_path, "run", "augmentations", flows_file, "--out=out", *options)
    assert done.returncode == 0, done.stderr
    summary = pd.read_csv(tmp_path / "out/summary.csv").query("role == 'candidate'")
    assert set(summary["dropout"]) == {0, 0.2}

    refused = run_command(tmp_path, "score", "out", flows_file, "--out=scores.csv")
    assert "add --plugin gine.py" in refused.stderr
    done = run_command(tmp_path, "score", "out", flows_file, "--out=scores.csv", "--plugin", file)
    assert done.returncode == 0, done.stderr
    plugins.load(plugins.Plugin.read(file))
    model, split = sweeps.load_model(tmp_path / "out"), sweeps.load_split(tmp_path / "out")
    written = pd.read_csv(tmp_path / "scores.csv")
    assert written["attack"].tolist() == model.score(flows_file)["attack"].tolist()
    flagged = model.score(pd.read_csv(flows_file)[~split["train"]])["attack"][split["test"]]
    f1 = f1_score(split["attack"][split["test"]].astype(int), flagged, average="macro")
    assert f1 == pytest.approx(model.origin["metrics"]["f1"])


def test_a_changed_term_of_the_loss_is_trained_by_autograd(plugin, flows_file, tmp_path):
    results = run_without_ray(
        tmp_path / "out",
        "augmentations",
        flows_file,
        plugins=[plugin("maximum.py")],
        objective=["dgi", "dgi-max"],
        **QUICK,
    )
    trials = results.finished("flows").set_index("objective")["trial"]
    own, built_in = (results.journal.extras(trials[m], 0).curves["loss"] for m in trials.index)
    assert len(own) == len(built_in) == 2
    assert 1e-5 < abs(own[0][1] - built_in[0][1]) < 0.5
