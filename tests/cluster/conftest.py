import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from ids.flows.simulate import Traffic
from tests.cluster.hosts import UNSHARE, Host
from tests.cluster.watching import CONTROL, SWEEP, TRACED, Gate
from tests.sweeping import PROJECT


@pytest.fixture(scope="session")
def session_gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("control"))


@pytest.fixture
def gate(session_gate):
    session_gate.reset()
    return session_gate


@pytest.fixture(scope="session")
def network(tmp_path_factory, session_gate):
    """A context that gives a function to make hosts with. They are plugged into the first."""
    for program in ("unshare", "nsenter", "ip", "ss", "strace"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if refusal := subprocess.run([*UNSHARE, "true"], capture_output=True, text=True).stderr:
        pytest.skip(f"namespaces are not allowed here: {refusal.strip()}")
    flows = Traffic(flows=2000).write_csv(tmp_path_factory.mktemp("flows") / "flows.csv")

    @contextmanager
    def hosts():
        made = []

        def add(name, with_project=False, shared=None):
            folders = {CONTROL: session_gate.folder} | (shared or {})
            host = Host(tmp_path_factory.mktemp(name), name, folders)
            stack.callback(host.power_off)
            made.append(host)
            host.set_address(f"10.77.0.{len(made)}")
            if len(made) > 1:
                host.plug_into(made[0])
            if with_project:
                host.environment["PYTHONPATH"] = str(PROJECT)
                for file in (flows, Path(__file__).with_name("gate.py")):
                    shutil.copy(file, host.path(file.name))
            return host

        with ExitStack() as stack:
            yield add

    return hosts


@pytest.fixture
def add_host(network):
    with network() as add:
        yield add


@pytest.fixture(scope="session")
def reference(network, session_gate):
    """An undisturbed run in local mode, under strace."""
    with network() as add:
        host = add("laptop", with_project=True)
        session_gate.allow()
        host.run(*TRACED, *SWEEP, "--out", "out")
        calls = (host.home / "calls").read_text()
        return SimpleNamespace(folder=host.home / "out", home=host.home, calls=calls)
