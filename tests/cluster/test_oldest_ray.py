"""The oldest Ray and Python that pyproject.toml allows, in an environment of their own."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest

from sweeps.store.folder import SweepFolder
from tests.cluster.hosts import HOME
from tests.cluster.parts import SMALL, SUBMIT, make_checkout, start_part
from tests.cluster.watching import SWEEP, TRACED, assert_only_loopback, assert_same_results
from tests.sweeping import PROJECT

pytestmark = pytest.mark.slow

DECLARED = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
PYTHON = DECLARED["requires-python"].removeprefix(">=")
(OLDEST,) = (own.split(">=")[1] for own in DECLARED["dependencies"] if own.startswith("ray["))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest-ray")
    chosen = os.environ | {"PYENV_VERSION": PYTHON}  # or pyenv would follow .python-version
    subprocess.run([f"python{PYTHON}", "-m", "venv", folder], env=chosen, check=True)
    pinned = re.sub(r"(?m)^ray==.*", f"ray=={OLDEST}", (PROJECT / "constraints.txt").read_text())
    (folder / "constraints.txt").write_text(pinned)
    install = ["install", "--quiet", "--no-compile", "--constraint", folder / "constraints.txt"]
    subprocess.run([folder / "bin" / "pip", *install, *DECLARED["dependencies"]], check=True)
    yield folder
    shutil.rmtree(folder)  # several gigabytes


@pytest.fixture
def host(add_host, venv):
    host = add_host("old", with_project=True, shared={venv: venv})
    host.environment["PATH"] = f"{venv / 'bin'}:{host.environment['PATH']}"
    return host


def assert_ran_on_the_oldest(folder, reference):
    assert SweepFolder(folder).recorded().versions["ray"] == f"{OLDEST}.0"
    assert_same_results(folder, reference.folder)


def test_local_mode_gives_the_same_results_and_stays_on_loopback(reference, host, gate):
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
    start_part(host, "head", "--num-cpus=2", SMALL)
    host.run(*SUBMIT, "--", *SWEEP, "--out=~/out", cwd=HOME / "checkout", RAY_AUTH_MODE="token")
    assert_ran_on_the_oldest(host.path("out"), reference)
