"""The oldest Ray that pyproject.toml allows. It is installed into a folder of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from sweeps.store.folder import SweepFolder
from tests.cluster.hosts import HOME
from tests.cluster.parts import SMALL, SUBMIT, make_checkout, start_part
from tests.cluster.watching import SWEEP, TRACED, assert_only_loopback, assert_same_results
from tests.sweeping import PROJECT

pytestmark = pytest.mark.slow

OLDEST = re.search(r'"ray\[.*\]>=([\d.]+)"', (PROJECT / "pyproject.toml").read_text())[1]
INSIDE = Path("/tmp/oldest-ray")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest-ray")
    install = ["install", "--quiet", "--no-deps", "--target", folder, f"ray=={OLDEST}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


@pytest.fixture
def host(add_host, packages):
    return add_host("old", with_project=True, shared={INSIDE: packages})


def assert_ran_on_the_oldest(folder, reference):
    assert SweepFolder(folder).recorded().versions["ray"] == f"{OLDEST}.0"
    assert_same_results(folder, reference.folder)


def test_local_mode_gives_the_same_results_and_stays_on_loopback(reference, host, gate):
    host.environment["PYTHONPATH"] += f":{INSIDE}"
    sweep = host.start(*TRACED, *SWEEP, "--out=out")
    gate.run(1, sweep)
    addresses = {address for address, _ in host.listening()}
    assert addresses and addresses <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
    gate.allow()
    sweep.wait()
    # This version finds a free port by binding it for a moment on every address.
    assert_only_loopback(re.sub(r".* bind\(.*", "", (host.home / "calls").read_text()))
    assert_ran_on_the_oldest(host.path("out"), reference)


def test_a_submitted_job_gives_the_same_results(reference, host, gate):
    gate.allow()
    make_checkout(host)
    host.environment["PYTHONPATH"] = str(INSIDE)
    start_part(host, "head", "--num-cpus=2", SMALL)
    host.run(*SUBMIT, "--", *SWEEP, "--out=~/out", cwd=HOME / "checkout", RAY_AUTH_MODE="token")
    assert_ran_on_the_oldest(host.path("out"), reference)
