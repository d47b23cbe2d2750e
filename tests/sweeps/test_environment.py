"""Proxies and HOME: what a sweep does to its own environment, and to Ray's."""

import os
import re
import socket
import subprocess
from pathlib import Path
from urllib.request import proxy_bypass_environment

import pytest

from ids.flows.simulate import Traffic
from sweeps.execution.inputs import Inputs
from sweeps.offline import forbid_reports
from sweeps.spec.spec import Spec
from tests.sweeping import COMMAND, PROJECT, environment

SETTINGS = {"pair": "identity/perm-all-edges", "seeds": 1, "epochs": 2, "workers": 1}
# Notes each HOME that the driver sets itself, and that of each worker.
WATCHING_HOME = """
import os, sys

def note(home):
    with open({log!r}, "a") as log:
        print("worker" if "RAY_JOB_ID" in os.environ else "driver", home, file=log)

def watch(event, arguments):
    if event == "os.putenv" and arguments[0] == b"HOME":
        note(arguments[1].decode())

note(os.environ["HOME"])
sys.addaudithook(watch)
"""


@pytest.mark.parametrize("own", [{}, {"NO_PROXY": "mine.example"}, {"no_proxy": "*"}])
def test_loopback_bypasses_a_proxy_and_the_users_exceptions_stay(monkeypatch, own):
    monkeypatch.setattr(os, "environ", variables := {"http_proxy": "http://127.0.0.1:1"} | own)
    forbid_reports()
    assert proxy_bypass_environment("127.0.0.1:5000") and proxy_bypass_environment("localhost")
    assert proxy_bypass_environment("mine.example") == bool(own)
    assert "127.0.0.1" in variables.get("no_grpc_proxy", variables["no_proxy"])


@pytest.mark.slow
def test_local_mode_sends_a_proxy_nothing_and_only_ray_gets_another_home(flows_file, tmp_path):
    (tmp_path / "watch.py").write_text(WATCHING_HOME.format(log=str(log := tmp_path / "homes")))
    command = [*COMMAND, "run", "augmentations", flows_file, "--plugin=watch.py"]
    command += [f"--set={key}={value}" for key, value in SETTINGS.items()]
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        own = {k: v for k, v in environment(tmp_path).items() if not k.lower().endswith("_proxy")}
        own |= {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=own, capture_output=True, timeout=900)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert done.returncode == 0, done.stderr
    homes = [line.split() for line in log.read_text().splitlines()]
    assert {home for who, home in homes if who == "driver"} == {str(tmp_path)}
    (private,) = {home for who, home in homes if who == "worker"}
    assert private != str(tmp_path)


def test_no_private_name_of_rays_is_used():
    private = re.compile(r"\b(ray|tune)(\.\w+)*\._|from ray\S* import .*\b_|\b_temp_dir=")
    folders = ("ids", "sweeps", "cluster", "benchmarks")
    sources = [path for folder in folders for path in (PROJECT / folder).rglob("*.py")]
    assert sources and not [path for path in sources if private.search(path.read_text())]


def test_in_a_job_a_path_in_home_is_in_the_users_own(tmp_path, monkeypatch):
    """A stand-in for `ray` shows what start.sh gives a node, and so its jobs."""
    (ray := tmp_path / "ray").write_text(f"#!/bin/sh\nenv >{tmp_path}/node-environment\n")
    ray.chmod(0o700)
    (home := tmp_path / "home").mkdir()
    Traffic(flows=1000).write_csv(home / "flows.csv")
    given = {"HOME": str(home), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run([PROJECT / "cluster/start.sh", "head"], env=given, check=True)
    for line in (tmp_path / "node-environment").read_text().splitlines():
        monkeypatch.setenv(*line.split("=", 1))
    assert Path.home() != home and "127.0.0.1" in os.environ["no_proxy"]
    for start in ("~", Path.home()):  # the job's shell may have expanded it
        spec = Spec.of({"study": "augmentations", "data": f"{start}/flows.csv", "set": SETTINGS})
        assert Inputs.of(spec, f"{start}/results", None).folder.path == home / "results"
