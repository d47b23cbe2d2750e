"""What MLflow was given stays as it is, where it belongs, and apart from other sweeps'."""

import json
import shutil
import socket
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

import pytest

import sweeps
from ids import training
from ids.errors import InputError
from ids.flows.simulate import Traffic
from ids.results import CHOSEN_ON
from sweeps.tracking import mlflow_store, tracker
from sweeps.tracking.runs import IS_SWEEP, TRIAL_TAG, experiment_id, search_all
from sweeps.winners import Winners
from tests.sweeping import files_in, run_without_ray, without_figures

TINY = {"pair": "identity/perm-all-edges", "seeds": 1, "epochs": 2, "width": 8}
MLFLOW_2_SCHEMA = "0584bdc529eb"


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    mlflow_store.open_client(f"sqlite:///{file}")
    return file


@pytest.fixture(autouse=True)
def project(tmp_path, empty_store, monkeypatch):
    """The working directory. It has a store already, as making one takes seconds."""
    (tmp_path / "project/runs").mkdir(parents=True)
    shutil.copy(empty_store, tmp_path / "project/runs")
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.delenv(name, raising=False)
    with chdir(tmp_path / "project"), without_figures():
        yield tmp_path / "project"


@pytest.fixture
def run(flows_file):
    def run(out="out", data=flows_file, uri="", **settings):
        return run_without_ray(out, "augmentations", data, tracking_uri=uri, **TINY | settings)

    return run


def client():
    return mlflow_store.open_client(mlflow_store.store_uri(None))


def parents(name="out"):
    """The oldest first."""
    experiment = client().get_experiment_by_name(name).experiment_id
    return list(search_all(client(), [experiment], IS_SWEEP))[::-1]


def artifacts(parent):
    return files_in(Path("runs/mlartifacts", parent.info.run_id, "artifacts"))


def viewed(name="out", view="candidates"):
    """The runs that a saved view shows, in its order."""
    experiment = client().get_experiment_by_name(name)
    state = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.{view}"])["state"])
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    return client().search_runs([experiment.experiment_id], state["searchFilter"], order_by=[order])


def everything():
    runs = search_all(client(), [each.experiment_id for each in client().search_experiments()], "")
    return [run.to_dictionary() for run in runs], files_in(Path("runs/mlartifacts"))


def register(parent):
    client().create_registered_model("detector")
    client().create_model_version("detector", f"runs:/{parent.info.run_id}/best")


def registered_width():
    import mlflow

    mlflow.set_tracking_uri(mlflow_store.store_uri(None))
    try:
        folder = mlflow.artifacts.download_artifacts("models:/detector/1")
    finally:
        mlflow.set_tracking_uri(None)
    return sweeps.load_model(folder).trained.config.width


def test_a_registered_model_and_its_runs_outlast_other_commands(run):
    run()
    register(*parents())
    runs, files = everything()
    second = run(width=4, seeds=2)
    later_runs, later_files = everything()
    assert registered_width() == 8
    assert files.items() <= later_files.items()
    assert all(each in later_runs for each in runs)
    assert [each.data.tags[TRIAL_TAG] for each in viewed()] == [second.winner("flows").key]
    assert len(sweeps.load_results()) == len(second.rows)

    first = run()
    assert len(parents()) == 2 and everything()[1] == later_files
    assert [each.data.tags[TRIAL_TAG] for each in viewed()] == [first.winner("flows").key]
    assert len(sweeps.load_results()) == len(first.rows)


def test_the_same_command_adds_nothing(run):
    run()
    before = everything()
    run()
    assert everything() == before


def only_width(width):
    train = training.train

    def maybe(data, config, *others):
        if getattr(config, "width", width) != width:
            raise RuntimeError("a crash, which the next command tries again")
        return train(data, config, *others)

    return patch.object(training, "train", maybe)


def test_a_parent_that_was_left_open_takes_another_winner(run):
    widths = {"width": [4, 8]}
    winner = run("scout", uri=None, **widths).winner("flows").settings["width"]
    with only_width(12 - winner), patch.object(tracker, "send_report", side_effect=OSError):
        run(**widths)
    run(**widths)
    (parent,) = parents()
    assert (parent.info.status, parent.data.params["width"]) == ("FINISHED", str(winner))
    assert viewed()[0].data.params["width"] == str(winner)


def test_a_changed_winner_gets_a_parent_of_its_own(run):
    widths = {"width": [4, 8]}
    loser = 12 - run("scout", uri=None, **widths).winner("flows").settings["width"]
    with only_width(loser):
        run(**widths)
    register(*parents())
    assert run(**widths).winner("flows").settings["width"] != loser
    assert [parent.info.status for parent in parents()] == ["FAILED", "FINISHED"]
    assert registered_width() == loser


def test_an_interrupted_command_gives_no_model_and_its_parent_goes_on(run):
    ctrl_c = patch.object(Winners, "last_tasks", side_effect=KeyboardInterrupt)
    with ctrl_c, pytest.raises(KeyboardInterrupt):
        run()
    (parent,) = parents()
    assert Path("out/best").is_dir() and parent.info.status == "KILLED"
    assert "report.html" in artifacts(parent) and "best/model.json" not in artifacts(parent)
    run()
    assert [each.info.run_id for each in parents()] == [parent.info.run_id]
    assert "best/model.json" in artifacts(parent)


def test_the_first_view_of_a_search_has_the_winner_on_top_and_no_pruned_run(flows_file):
    settings = {"trials": 5, "finalists": 2, "seeds": 1, "epochs": 2, "width": 8}
    results = run_without_ray("out", "search", flows_file, tracking_uri="", **settings)
    ranked = results.finished("flows")
    assert {each.data.tags[TRIAL_TAG] for each in viewed()} == set(ranked["trial"])
    scores = [each.data.metrics[CHOSEN_ON] for each in viewed()]
    assert scores == pytest.approx(ranked[CHOSEN_ON].tolist())
    others = viewed(view="others")
    assert len(others) == (results.summary["status"] == "pruned").sum() > 0
    assert all(each.info.run_name.endswith(" (pruned)") for each in others)


def test_each_dataset_is_ranked_by_itself(flows_file):
    other = Traffic(flows=1000, seed=1).write_csv(Path("other.csv"))
    run_without_ray("out", "augmentations", flows_file, other, tracking_uri="", **TINY)
    for view, dataset in (("candidates", "flows"), ("candidates-2", "other")):
        assert [each.data.params["dataset"] for each in viewed(view=view)] == [dataset]


def test_sweeps_whose_folders_share_a_name_share_nothing_else(run):
    run("a/out")
    other = run("b/out", Traffic(flows=1000, seed=1).write_csv(Path("flows.csv")))
    longer = f"out-{other.folder.recorded().id[:8]}"
    assert len(parents("out")) == len(parents(longer)) == len(viewed()) == 1
    uri = mlflow_store.store_uri(None)
    assert sweeps.load_results("out", tracking_uri=uri)["sweep"].nunique() == 2
    assert sweeps.load_results(longer, tracking_uri=uri)["f1"].equals(other.rows["f1"])
    assert set(sweeps.load_results("a/out", "b/out")["sweep"]) == {"a/out", "b/out"}


def test_a_deleted_experiment_stays_deleted():
    uri, seen = mlflow_store.store_uri(None), []
    for sweep in ("one", "two", "two", "two"):
        seen.append(experiment_id(client(), uri, "out", sweep))
        assert experiment_id(client(), uri, "out", sweep) == seen[-1]
        client().delete_experiment(seen[-1])
    assert len(set(seen)) == 4
    assert {client().get_experiment(each).lifecycle_stage for each in seen} == {"deleted"}


def test_the_experiment_that_the_environment_names_is_shared_but_its_views_are_not(
    run, monkeypatch
):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/team/flows")
    for results in (run("monday"), run("tuesday", width=4)):
        (shown,) = viewed("/team/flows", f"candidates-{results.folder.recorded().id[:8]}")
        assert shown.data.tags[TRIAL_TAG] == results.winner("flows").key
    table = sweeps.load_results("monday", tracking_uri=mlflow_store.store_uri(None))
    assert set(table["sweep"]) == {"monday"}


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_keeps_to_its_new_place(run, project, carry):
    run()
    register(*parents())
    new = Path(carry(project, project.with_name("new")))
    left = files_in(project)
    with chdir(new):
        run(width=4)
        assert files_in(project) == left
        shutil.rmtree(project / "runs", ignore_errors=True)
        assert all("best/model.json" in artifacts(parent) for parent in parents())
        assert registered_width() == 8


@pytest.mark.parametrize("name", ["My%20Data", "which?", "a #b?c=d"])
def test_the_store_is_in_the_project_whatever_that_is_called(run, project, name):
    odd = Path(shutil.copytree(project, project.parent / "odd" / name))
    if "%" in name:
        shutil.rmtree(odd / "runs")  # so that it is created too
    with chdir(odd):
        results = run()
        assert len(sweeps.load_results()) == len(results.rows)
        assert "best/model.json" in artifacts(*parents())
    assert len(sweeps.load_results(tracking_uri=f"sqlite:///{odd}/runs/mlflow.db")) > 0
    assert list(odd.parent.iterdir()) == [odd]


def test_a_store_of_an_older_mlflow_is_left_as_it_is(run, project, capsys):
    with closing(sqlite3.connect(file := project / "runs/mlflow.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = ?", [MLFLOW_2_SCHEMA])
        store.execute("DROP TABLE logged_model_tags")  # a missing table makes MLflow migrate
    before = file.read_bytes()
    assert run().saved_origin("flows")
    assert "another version of MLflow, and was left as it is" in capsys.readouterr().err
    with pytest.raises(InputError, match="mlflow db upgrade"):
        sweeps.load_results()
    assert file.read_bytes() == before


def test_in_a_job_a_database_servers_artifacts_outlast_the_upload(tmp_path, monkeypatch):
    (upload := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    store = client()
    monkeypatch.setenv("SWEEPS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    with chdir(upload):  # the URI only says where artifacts go: `store` is the one that is asked
        experiment = experiment_id(store, "postgresql+psycopg2://127.0.0.1/mlflow", "out", "id")
    location = store.get_experiment(experiment).artifact_location
    assert location == (tmp_path / "home/runs/mlartifacts").as_uri()


@pytest.mark.parametrize("form", ["{}?access_token=s3cret", "{}/#s3cret", "me:s3cret@{}"])
def test_no_secret_of_a_tracking_uri_is_shown(run, capsys, monkeypatch, form):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        uri = "http://" + form.format(f"127.0.0.1:{deaf.getsockname()[1]}")
        run(uri=uri)
        with pytest.raises(InputError, match="cannot read MLflow") as refusal:
            sweeps.load_results(tracking_uri=uri)
    said = capsys.readouterr().err
    assert "is not up to date" in said
    assert "s3cret" not in said + str(refusal.value)
