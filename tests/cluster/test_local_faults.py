"""Local mode, with real processes."""

import random
import shutil
import time

import pytest

from sweeps.planning.schedule import ATTEMPTS
from tests import pretend_gpu
from tests.cluster.hosts import wait_until
from tests.cluster.watching import (
    SWEEP,
    assert_only_loopback,
    assert_same_results,
    assert_tracked,
    journal,
)

pytestmark = pytest.mark.slow


def test_local_mode_contacts_nothing_but_loopback(reference):
    assert_only_loopback(reference.calls)
    assert not (reference.home / "ray_bootstrap_config.yaml").exists()


def test_one_sweep_survives_every_fault_in_turn(reference, add_host, gate, tmp_path):
    host = add_host("laptop", with_project=True)
    host.run("sh", "-c", "mkdir runs && mount -t tmpfs -o size=24m tmpfs runs")
    command, folder = [*SWEEP, "--set=workers=2", "--out=runs/out"], host.path("runs/out")
    chance = random.Random(seed := random.randrange(10**6))
    print(f"moments are drawn from seed {seed}")

    def kill_soon(sweep, seconds):
        time.sleep(chance.uniform(0, seconds))
        sweep.process.kill()
        sweep.wait(status=None)
        host.wait_until_idle()
        assert not list(host.path("/tmp").glob("sweeps-*"))

    # SIGKILL while Ray starts and the MLflow store is created.
    sweep = host.start(*command)
    wait_until(host.path("runs/mlflow.db.lock").exists, "the store is begun", sweep)
    kill_soon(sweep, 2)

    # SIGKILL while results arrive, and a torn last record.
    sweep = host.start(*command)
    gate.run(chance.randint(5, 7), sweep)
    gate.allow(6)
    kill_soon(sweep, 0.4)
    whole = (folder / "journal.jsonl").read_bytes()
    (folder / "journal.jsonl").write_bytes(whole[: -chance.randint(1, 200)])
    gate.note_finished(folder)

    # A second command, and Ctrl-C.
    gate.allow(0)
    sweep = host.start(*command)
    gate.run(2, sweep)
    assert host.run(*command, status=2) == "error: runs/out is in use by another sweep\n"
    sweep.press_ctrl_c()
    output = sweep.wait(status=130)
    assert "the same command resumes" in output and "Traceback" not in output
    host.wait_until_idle()
    gate.note_finished(folder)

    # A full disk.
    gate.allow(0)
    sweep = host.start(*command)
    gate.run(0, sweep)
    host.run("sh", "-c", "cat /dev/zero >runs/ballast", status=1)
    gate.allow()
    output = sweep.wait(status=1)
    assert output.splitlines()[-1].startswith("error: the disk of runs/out is full")
    assert "Traceback" not in output
    host.wait_until_idle()
    host.path("runs/ballast").unlink()
    gate.note_finished(folder)

    # A killed worker, from which the sweep recovers by itself.
    gate.allow(0)
    before, missing = len(gate.starts), len(journal(reference.folder)) - len(journal(folder))
    sweep = host.start(*command)
    held = gate.run(1, sweep)[0]
    host.processes()[held["pid"]].kill()
    gate.allow()
    sweep.wait()
    host.wait_until_idle()
    assert len(gate.starts) - before - missing in (1, 2)  # the lost seed, and perhaps the winner's

    assert_same_results(folder, reference.folder)
    gate.assert_none_ran_again(folder)
    assert_tracked(folder, host.path("runs/mlflow.db"), tmp_path)


def test_code_that_is_edited_in_mid_sweep_gives_no_result(add_host, gate):
    host = add_host("laptop", with_project=True)
    shutil.copytree(f"{host.environment['PYTHONPATH']}/ids", host.path("ids"))
    sweep = host.start(*SWEEP, "--out", "out", "--set", "workers=1")
    (held,) = gate.run(2, sweep)
    with host.path("ids/training.py").open("a") as source:
        source.write("EDITED = True\n")
    host.processes()[held["pid"]].kill()  # its successor imports the edited code
    gate.allow()
    assert "is not the code that this sweep began with" in sweep.wait(status=2)
    assert len(journal(host.path("out"))) == 2


def test_workers_stay_warm_while_a_search_waits_for_results(add_host, gate):
    host = add_host("laptop", with_project=True)
    settings = ["workers=2", "parallel=1", "trials=4", "finalists=2", "seeds=2", "epochs=2"]
    gate.allow()
    search = ["search", "flows.csv", "--plugin=gate.py", *(f"--set={s}" for s in settings)]
    host.run("python", "-m", "sweeps", "run", *search, "--set=features=standard")
    assert len(gate.starts) > 20 and len({start["pid"] for start in gate.starts}) <= 2


def test_a_lasting_cuda_error_stops_the_sweep_after_a_few_workers(add_host, gate):
    host = add_host("laptop", with_project=True)
    shutil.copy(pretend_gpu.__file__, host.path("pretend_gpu.py"))
    gate.allow()
    command = [*SWEEP, "--set=device=cuda", "--set=workers=1"]
    command.insert(command.index("--plugin"), "--plugin=pretend_gpu.py")  # the gate then wraps it
    output = host.run(*command, "--out=out", status=1, GPU_FAULT="lasting error")
    assert pretend_gpu.KERNEL_FAILS in output.splitlines()[-1] and "Traceback" not in output
    assert pretend_gpu.KERNEL_FAILS in host.path("out/results.csv").read_text()
    assert len({start["pid"] for start in gate.starts if start["gpu"]}) == ATTEMPTS + 1
