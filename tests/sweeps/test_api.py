import subprocess
import sys

import pandas as pd
import pytest

import sweeps
from sweeps.analysis.results import Results
from sweeps.methods import report_of
from sweeps.store.folder import SweepFolder
from sweeps.tracking import mlflow_store
from sweeps.tracking.parent import send_report
from sweeps.tracking.runs import IS_SWEEP, SWEEP_TAG, experiment_id
from tests.sweeping import environment, run_without_ray

PAIR = {"positive": "identity", "negative": "mask-edges", "epochs": 3, "width": 8}


@pytest.fixture(scope="module")
def tracked(flows_file, tmp_path_factory):
    """The store's URI, and the folders of two sweeps that have their first seeds in common."""
    folder = tmp_path_factory.mktemp("tracked")
    uri = f"sqlite:///{folder}/mlflow.db"
    for name, seeds in (("first", 2), ("second", 3)):
        run_without_ray(
            folder / name, "augmentations", flows_file, tracking_uri=uri, seeds=seeds, **PAIR
        )
    return uri, folder / "first", folder / "second"


def test_help_imports_nothing_slow(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "sweeps", "--help"]
    done = subprocess.run(command, env=environment(tmp_path), capture_output=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "score" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "torch", "ray", "mlflow"}


def test_every_public_name_loads():
    assert [getattr(sweeps, name).__name__ for name in sweeps.__all__] == sweeps.__all__


def test_train_gives_the_result_of_the_same_seed_in_a_sweep(tracked, flows_file):
    row = sweeps.load_results(tracked[1]).query("negative == 'mask-edges' and seed == 1").iloc[0]
    metrics = sweeps.train(flows_file, seed=1, **PAIR).origin["metrics"]
    assert metrics == row[list(metrics)].to_dict()


def test_a_misspelt_setting_is_refused_with_the_nearest(flows_file):
    with pytest.raises(sweeps.InputError, match="did you mean 'epochs'"):
        sweeps.train(flows_file, epoch=3)
    with pytest.raises(sweeps.InputError, match="did you mean 'epochs'"):
        sweeps.run_sweep("rates", flows_file, epoch=3)


def test_a_list_of_datasets_is_refused_without_printing_them(flows_file):
    with pytest.raises(sweeps.InputError, match=r"^give each dataset"):
        sweeps.train([flows_file, flows_file], method="replay")


def test_mlflow_alone_gives_the_table_that_the_folders_give(tracked):
    uri, *folders = tracked
    from_folders = sweeps.load_results(*folders)
    assert from_folders.groupby("sweep")["seed"].nunique().to_dict() == {"first": 2, "second": 3}
    from_mlflow = sweeps.load_results("first", "second", tracking_uri=uri)
    pd.testing.assert_frame_equal(from_mlflow, from_folders, check_exact=True)
    with pytest.raises(sweeps.InputError, match="did you mean 'first'"):
        sweeps.load_results("frist", tracking_uri=uri)


def test_mlflow_gives_all_of_more_than_a_thousand_results(tracked):
    uri, first, _ = tracked
    results = Results.read(SweepFolder(first))
    vars(results)["summary"], rows = results.summary, results.rows
    vars(results)["rows"] = pd.concat([rows.assign(seed=rows["seed"] + 2 * n) for n in range(100)])
    client = mlflow_store.open_client(uri)
    run = client.create_run(experiment_id(client, uri, "many", "a"), tags={SWEEP_TAG: "a"})
    send_report(client, run.info.run_id, report_of(results))
    assert len(sweeps.load_results("many", tracking_uri=uri)) == 100 * len(rows) > 1000


def test_means_across_sweeps_count_a_shared_result_once(tracked):
    _, first, second = tracked
    means = sweeps.load_results(first, second, by="name").set_index("name")
    summary = pd.read_csv(second / "summary.csv", index_col="name")
    assert set(means["results"]) == {3}
    assert means["f1"].to_dict() == pytest.approx(summary["f1"].to_dict())


def test_the_registry_takes_the_winner_from_the_parent_run(tracked, flows_file):
    uri, first, _ = tracked
    client = mlflow_store.open_client(uri)
    import mlflow

    (parent,) = client.search_runs([client.get_experiment_by_name("first").experiment_id], IS_SWEEP)
    mlflow.set_tracking_uri(uri)
    try:
        mlflow.register_model(f"runs:/{parent.info.run_id}/best", "detector")
        registered = mlflow.pyfunc.load_model("models:/detector/1")
    finally:
        mlflow.set_tracking_uri(None)
    flows = pd.read_csv(flows_file)
    pd.testing.assert_frame_equal(registered.predict(flows), sweeps.load_model(first).score(flows))


def test_train_refuses_a_model_that_cannot_fit_in_memory(flows_file, monkeypatch):
    monkeypatch.setattr("sweeps.execution.memory.machine_bytes", lambda: 4 * 2**30)
    monkeypatch.setattr("ids.training.train", lambda *_: pytest.fail("it began to train"))
    with pytest.raises(sweeps.InputError, match="GiB of memory"):
        sweeps.train(flows_file, width=4096, depth=8)
