"""Starting a cluster's parts on test hosts, with cluster/start.sh."""

import shutil

from tests.cluster.hosts import wait_until
from tests.sweeping import PROJECT

START = PROJECT / "cluster" / "start.sh"
SMALL = "--object-store-memory=100000000"
SUBMIT = ["ray", "job", "submit", "--runtime-env", "cluster/runtime-env.yaml", "--working-dir", "."]


def start_part(host, *arguments, **environment):
    part = host.start(START, *arguments, **environment)
    ready = "startup complete" if arguments[0] == "mlflow" else "block forever"
    wait_until(lambda: ready in part.output, f"the {arguments[0]} is up", part)
    return part


def stop_part(part):
    part.process.terminate()
    part.wait(status=None)


def make_checkout(head):
    """From then on, the head has the project only in ~/checkout, which a job uploads."""
    del head.environment["PYTHONPATH"]
    for name in ("ids", "sweeps", "cluster"):
        shutil.copytree(PROJECT / name, head.path("checkout") / name)
    for name in ("flows.csv", "gate.py"):
        shutil.move(head.path(name), head.path("checkout") / name)
