"""The tracker against stores that are remote, shared, absent or half written."""

import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from sweeps import load_results
from sweeps.tracking import mlflow_store
from sweeps.tracking import tracker as tracking
from sweeps.tracking.runs import TRIAL_TAG, search_all
from tests.cluster.hosts import wait_until
from tests.sweeping import PROJECT, assert_one_run_a_trial, environment, run_without_ray

SETTINGS = {"positive": "identity", "negative": "drop-nodes", "seeds": 1, "epochs": 2}
PASSWORD = "s3cret-w0rd"


def sweep(out, data, uri):
    return run_without_ray(out, "augmentations", data, tracking_uri=uri, **SETTINGS)


@pytest.mark.slow
def test_a_server_that_was_down_is_brought_up_to_date(flows_file, tmp_path, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    uri, out = f"http://me:{PASSWORD}@127.0.0.1:{port}", tmp_path / "out"
    first = sweep(out, flows_file, uri)
    assert not first.unfinished and first.failures.empty

    command = [PROJECT / "cluster" / "start.sh", "mlflow", "--port", str(port)]
    inherited = environment(tmp_path)
    own = {"SWEEPS_HOME": str(tmp_path), "PATH": f"{sys.prefix}/bin:{inherited['PATH']}"}
    with (log := tmp_path / "server.log").open("w") as file:
        server = psutil.Popen(command, env=inherited | own, cwd=tmp_path, stderr=file)
    try:
        wait_until(lambda: "startup complete" in log.read_text() or server.poll(), "MLflow is up")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        sweep(out, flows_file, "")
        assert_one_run_a_trial(uri, out)
        namesake = sweep(tmp_path / "other/out", flows_file, "").folder.recorded().id[:8]
        assert load_results(f"out-{namesake}", tracking_uri=uri)["f1"].equals(first.rows["f1"])
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
        server.wait()
    said = capsys.readouterr().err
    assert f"MLflow at http://127.0.0.1:{port} is not up to date" in said
    assert f"MLflow: http://127.0.0.1:{port}/#/experiments/" in said
    assert PASSWORD not in said
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes(), path


def test_a_server_that_never_answers_holds_up_no_trial(flows_file, tmp_path, monkeypatch, capsys):
    """The server hangs up only once the last trial is done."""
    close = tracking.Tracker.close
    with socket.create_server(("127.0.0.1", 0)) as silent:

        def hang_up(tracker, results, finished):
            assert finished and tracker._error is None
            silent.close()
            close(tracker, results, finished)

        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "600")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setattr(tracking.Tracker, "close", hang_up)
        sweep(tmp_path, flows_file, f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert "is not up to date" in capsys.readouterr().err


@pytest.mark.slow
def test_a_store_that_comes_back_in_mid_sweep_gets_every_trial(flows_file, tmp_path, monkeypatch):
    uri, reach, refusals = f"sqlite:///{tmp_path}/mlflow.db", mlflow_store.open_client, [1, 2, 3]

    def open_client(uri):
        if refusals:
            raise ConnectionError(refusals.pop())
        return reach(uri)

    monkeypatch.setattr(mlflow_store, "open_client", open_client)
    monkeypatch.setattr(tracking, "_RECONNECT_SECONDS", -1)
    sweep(tmp_path / "out", flows_file, uri)
    assert_one_run_a_trial(uri, tmp_path / "out")


@pytest.mark.slow
def test_runs_that_a_killed_writer_left_are_replaced(flows_file, tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    sweep(tmp_path / "out", flows_file, uri)
    client = mlflow_store.open_client(uri)
    experiment = client.get_experiment_by_name("out").experiment_id
    runs = [run for run in search_all(client, [experiment], "") if TRIAL_TAG in run.data.tags]
    for run, status in zip(runs, ("RUNNING", "KILLED"), strict=False):
        client.delete_run(run.info.run_id)
        client.update_run(client.create_run(experiment, tags=run.data.tags).info.run_id, status)
    client.create_run(experiment, tags=runs[2].data.tags)  # a request that was sent twice
    sweep(tmp_path / "out", flows_file, uri)
    assert_one_run_a_trial(uri, tmp_path / "out")


@pytest.mark.slow
def test_two_sweeps_at_once_share_a_new_store(flows_file, tmp_path):
    uri, folders = f"sqlite:///{tmp_path}/mlflow.db", [tmp_path / "a/out", tmp_path / "b/out"]
    program = (
        "import sys; from tests.sweeping import run_without_ray as run; "
        "print(flush=True); input(); "
        "run(sys.argv[1], 'augmentations', sys.argv[2], tracking_uri=sys.argv[3], "
        "seeds=1, epochs=2, positive=['identity', 'drop-edges', 'drop-nodes'])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    sweeps = [
        subprocess.Popen(
            [sys.executable, "-c", program, out, flows_file, uri],
            env=environment(tmp_path),
            **pipes,
        )
        for out in folders
    ]
    for process in sweeps:
        process.stdout.readline()
    for process in sweeps:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process, out in zip(sweeps, folders, strict=True):
        said = process.communicate(timeout=600)[1].decode()
        assert process.returncode == 0 and "not up to date" not in said, said
        assert_one_run_a_trial(uri, out)


def test_sqlite_is_not_put_on_a_network_disk_without_locks(tmp_path, monkeypatch):
    root = SimpleNamespace(mountpoint="/", opts="rw")
    network = SimpleNamespace(mountpoint=str(tmp_path), opts="rw,vers=3,nolock,local_lock=all")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [network, root])
    with pytest.raises(OSError, match="where SQLite is not safe"):
        mlflow_store.open_client(f"sqlite:///{tmp_path}/runs/mlflow.db")
    assert not (tmp_path / "runs/mlflow.db").exists()
