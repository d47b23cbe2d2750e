"""Two ways for a test to run a sweep: as a user would, or quickly in this process."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import sweeps
from sweeps import sweep
from sweeps.store.folder import SweepFolder
from sweeps.tracking import mlflow_store
from sweeps.tracking.runs import PARENT_TAG, SWEEP_TAG, TRIAL_TAG, search_all

PROJECT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "sweeps"]


def environment(folder):
    """This checkout's code, and nothing of the user's cache, GPUs, cluster or MLflow."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
    own = {"PYTHONPATH": str(PROJECT), "XDG_CACHE_HOME": str(folder / "cache")}
    return inherited | own | {"CUDA_VISIBLE_DEVICES": ""}


def run_command(folder, *arguments):
    """The real command in a new process. With Ray it takes some twenty seconds."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment(folder), capture_output=True, text=True, timeout=900
    )


def run_without_ray(out, study, *data, tracking_uri=None, preset=None, plugins=(), **settings):
    """A whole sweep whose tasks run here, in turn. It is tracked only if a URI is given."""
    given = {"out": out, "preset": preset, "plugins": plugins, "tracking_uri": tracking_uri}
    # A test that is about devices names one. The others must give the same on a machine with a GPU.
    gpus = nullcontext() if "device" in settings else patch("torch.cuda.device_count", lambda: 0)
    with gpus, patch.object(sweep, "Tracker") if tracking_uri is None else nullcontext():
        return sweeps.run_sweep(study, *data, **given, **{"executor": "in-process"} | settings)


def without_figures():
    """A context in which sweeps draw nothing, which is most of a tiny one's time."""
    return patch("sweeps.report.writing._write_figures", return_value={})


def files_in(folder):
    """The content of each file by its path in `folder`, but for locks."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def assert_one_run_a_trial(tracking_uri, folder):
    """And that each shows its trial's F1, and that none is left running, deleted ones included."""
    from mlflow.entities import ViewType

    client, folder = mlflow_store.open_client(tracking_uri), SweepFolder(folder)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    (parent,) = search_all(client, experiments, f"tags.`{SWEEP_TAG}` = '{folder.recorded().id}'")
    family = f"tags.`{PARENT_TAG}` = '{parent.info.run_id}'"
    runs = list(search_all(client, experiments, family))
    assert sorted(run.data.tags[TRIAL_TAG] for run in runs) == sorted(
        t.key for t in folder.trials()
    )
    assert {run.info.status for run in (parent, *runs)} == {"FINISHED"}
    assert not client.search_runs(experiments, f"{family} and status = 'RUNNING'", ViewType.ALL)
    means = pd.read_csv(folder.path / "results.csv").groupby("trial")["f1"].mean()
    for run in runs:
        assert run.data.metrics["f1"] == pytest.approx(means[run.data.tags[TRIAL_TAG]])
