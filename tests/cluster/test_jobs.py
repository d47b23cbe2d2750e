"""A cluster from cluster/start.sh, whose nodes share no disk."""

import re
from types import SimpleNamespace

import pytest

from tests.cluster.hosts import HOME, wait_until
from tests.cluster.parts import SMALL, SUBMIT, make_checkout, start_part, stop_part
from tests.cluster.watching import (
    SWEEP,
    assert_same_results,
    assert_tracked,
    hosts_used,
)

pytestmark = pytest.mark.slow

MLFLOW = "http://127.0.0.1:5000"


@pytest.fixture(scope="module")
def cluster(network):
    with network() as add:
        head = add("head", with_project=True)
        make_checkout(head)
        node = start_part(head, "head", head.address, "--num-cpus=1", SMALL)
        token = head.path(".ray/auth_token").read_text().strip()

        def join(name, *options):
            worker = add(name)
            start_part(worker, "worker", head.address, SMALL, *options, RAY_AUTH_TOKEN=token)
            return worker

        yield SimpleNamespace(head=head, join=join, token=token, checkout=HOME / "checkout")
        stop_part(node)
        head.wait_until_idle()


def test_a_job_survives_a_stop_a_lost_node_and_mlflow_down(reference, cluster, gate, tmp_path):
    head, checkout = cluster.head, cluster.checkout
    server = start_part(head, "mlflow")

    def submit(name):
        sweep = [*SWEEP, "--tracking-uri", MLFLOW]
        return head.start(*SUBMIT, "--submission-id", name, "--", *sweep, cwd=checkout)

    # A node that joins in mid-sweep gets work.
    job = submit("first")
    gate.run(4, job)
    worker = cluster.join("second", "--num-cpus=1")
    wait_until(lambda: any(s["host"] == "second" for s in gate.held), "the node has work", job)
    (folder,) = head.path("ids-sweeps/runs").glob("augmentations-flows-*")
    gate.allow(4)
    wait_until(lambda: hosts_used(folder) == {"head", "second"}, "both have results", job)

    head.run("ray", "job", "stop", "first")
    assert "the same command resumes" in job.wait(status=None)
    gate.note_finished(folder)

    gate.allow(0)
    job = submit("again")
    wait_until(lambda: len(gate.held) == 2, "both nodes have work", job)
    worker.power_off()
    stop_part(server)
    gate.allow()
    output = job.wait()
    assert f"MLflow at {MLFLOW} is not up to date" in output
    assert f"scp -r head:{HOME}/ids-sweeps/runs/{folder.name} ." in output
    assert_same_results(folder, reference.folder)

    server = start_part(head, "mlflow")
    output += submit("last").wait()
    stop_part(server)
    assert re.search(rf"MLflow: {MLFLOW}/#/experiments/\d+/runs", output)
    assert_tracked(folder, head.path("ids-sweeps/runs/server.db"), tmp_path)
    gate.assert_none_ran_again(folder)
    assert cluster.token not in output


def test_trials_share_declared_gpus_and_get_more_when_memory_runs_out(reference, cluster, gate):
    head = cluster.head
    worker = cluster.join("gpus", "--num-cpus=3", "--num-gpus=1")
    (gate.folder / "small-gpus").touch()
    options = ["--address", f"{head.address}:6379", "--set", "gpu_share=0.5", "--out", "/tmp/out"]
    sweep = head.start(*SWEEP, *options, cwd=cluster.checkout)
    wait_until(lambda: len(gate.held) == 2, "two trials share the GPU", sweep)
    gate.allow()
    sweep.wait()
    worker.power_off()

    assert {(start["host"], start["gpus"]) for start in gate.starts} == {("gpus", "0")}
    whole_card = [start for start in gate.starts if start["gpu"] != 0.5]
    assert {(s["settings"]["positive"], s["seed"], s["gpu"]) for s in whole_card} == {
        ("drop-nodes", 1, 1),
        ("drop-nodes", 2, 1),
    }
    assert_same_results(head.path("/tmp/out"), reference.folder)


def test_a_job_puts_results_for_its_home_in_the_users(cluster):
    settings = ["pair=identity/perm-all-edges", "seeds=1", "epochs=2", "executor=in-process"]
    sweep = ["python", "-m", "sweeps", "run", "augmentations", "~/checkout/flows.csv"]
    sweep += ["--out", "~/results", *(f"--set={setting}" for setting in settings)]
    cluster.head.run(*SUBMIT, "--", *sweep, cwd=cluster.checkout)
    assert cluster.head.path("results/best/model.json").exists()


def test_a_cluster_wants_its_token(cluster):
    ask = "import urllib.request as r; r.urlopen('http://127.0.0.1:8265/api/jobs/')"
    assert "401" in cluster.head.run("python", "-c", ask, status=1)
    assert ("127.0.0.1", "8265") in cluster.head.listening()
    assert cluster.head.path(".ray/auth_token").stat().st_mode & 0o077 == 0


def test_a_head_stays_on_loopback_unless_it_is_given_an_address(add_host):
    host = add_host("alone", with_project=True)
    head = start_part(host, "head", "--num-cpus=7", SMALL)
    dry_run = [
        "run",
        "rates",
        "flows.csv",
        "--set=epochs=2",
        "--dry-run",
        "--address=127.0.0.1:6379",
    ]
    assert "of 7 cores and 0 GPUs" in host.run("python", "-m", "sweeps", *dry_run)
    addresses = {address for address, _ in host.listening()}
    assert addresses and addresses <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
    stop_part(head)
    host.wait_until_idle()
    assert not list(host.path("/tmp").glob("ray-*"))
