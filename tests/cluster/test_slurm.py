"""cluster/sweep.sbatch on a real Slurm of two nodes. Its GPUs are declared, and do not exist."""

import os
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.cluster.hosts import HOME, wait_until
from tests.cluster.watching import ARGUMENTS, assert_same_results, assert_tracked, hosts_used
from tests.sweeping import PROJECT

pytestmark = pytest.mark.slow

SCRIPT = PROJECT / "cluster" / "sweep.sbatch"
SLURM = Path("/tmp/slurm")
CONFIGURATION = f"""
ClusterName=test
SlurmctldHost=node1(10.77.0.1)
SlurmUser=root
AuthInfo=socket={SLURM}/munge.socket,cred_expire=5
StateSaveLocation={SLURM}/state
SlurmdSpoolDir={SLURM}/spool-%n
SlurmctldPidFile={SLURM}/controller.pid
SlurmdPidFile={SLURM}/%n.pid
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
GresTypes=gpu
NodeName=DEFAULT CPUs=4 RealMemory=16000 Gres=gpu:2
NodeName=node1 NodeAddr=10.77.0.1
NodeName=node2 NodeAddr=10.77.0.2
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def nodes(add_host, tmp_path):
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    (slurm := tmp_path / "slurm").mkdir()
    (slurm / "slurm.conf").write_text(CONFIGURATION)
    (slurm / "gres.conf").write_text("Name=gpu File=/dev/full\nName=gpu File=/dev/zero\n")
    (slurm / "munge.key").write_bytes(os.urandom(64))
    first = add_host("node1", with_project=True, shared={SLURM: slurm})
    second = add_host("node2", shared={SLURM: slurm})
    files = (f"--{name}-file={SLURM}/munge.{name}" for name in ("key", "pid", "seed"))
    munge = first.start(
        "munged", "--foreground", "--force", f"--socket={SLURM}/munge.socket", *files
    )
    wait_until((slurm / "munge.socket").exists, "munge is up", munge)
    first.environment["SWEEPS_CLUSTER"] = str(SCRIPT.parent)
    daemons = []
    for host, daemon in ((first, "slurmctld"), (first, "slurmd"), (second, "slurmd")):
        host.environment["SLURM_CONF"] = f"{SLURM}/slurm.conf"
        host.write("/tmp/hosts", "127.0.0.1 localhost\n10.77.0.1 node1\n10.77.0.2 node2\n")
        daemons.append(host.start(daemon, "-D"))
    idle = ["sinfo", "--noheader", "--states=idle", "--responding", "--format=%D"]
    wait_until(lambda: first.run(*idle, status=None) == "2\n", "both nodes are idle", *daemons)
    return first, second


def test_a_job_takes_its_allocation_and_resumes_after_its_time_limit(
    reference, nodes, gate, tmp_path
):
    first, _ = nodes
    daemons = [len(host.processes()) for host in nodes]
    folder, log = first.path("out"), first.path("slurm-1.out")
    allocation = ["--nodes=2", "--cpus-per-task=1", "--gpus-per-node=1", "--mem=3G", "--time=30"]
    scratch = str(make_long_folder(nodes))
    first.run("sbatch", *allocation, SCRIPT, *ARGUMENTS, "--out", "out", TMPDIR=scratch)

    def job(field):
        return re.search(rf"\b{field}=(\S+)", first.run("scontrol", "show", "job", "1"))[1]

    def while_it_runs(condition, what):
        def holds():
            assert job("JobState") != "FAILED", log.read_text()
            return condition()

        wait_until(holds, what)

    while_it_runs(lambda: len(gate.held) == 2, "both nodes have work")
    token = next(
        filter(None, (p.environ().get("RAY_AUTH_TOKEN") for p in first.processes().values()))
    )
    for host in nodes:
        resources = declared_on(host)
        assert (resources["CPU"], resources["GPU"]) == (1, 1)
        assert resources["memory"] + resources["object_store_memory"] <= 3 * 2**30
    gate.allow(6)
    while_it_runs(lambda: hosts_used(folder) == {"node1", "node2"}, "both nodes have results")

    # The limit draws near, and Slurm sends its warning.
    minutes = int(job("RunTime").split(":")[1]) + 2
    first.run("scontrol", "update", "job", "1", f"TimeLimit={minutes}")
    while_it_runs(lambda: job("JobState") == "PENDING", "the job is requeued")
    gate.note_finished(folder)
    first.run("scontrol", "update", "job", "1", "TimeLimit=30")
    gate.allow()
    while_it_runs(lambda: job("JobState") == "COMPLETED", "the job is complete")

    assert job("Restarts") == "1"
    output = log.read_text()
    assert "results already there" in output
    assert token not in output and "Traceback" not in output
    assert_same_results(folder, reference.folder)
    gate.assert_none_ran_again(folder)
    assert_tracked(folder, first.path("runs/mlflow.db"), tmp_path)
    wait_until(lambda: [len(h.processes()) for h in nodes] == daemons, "only Slurm is left")
    assert not [path for host in nodes for path in host.path("/tmp").glob("ray-*")]


def test_a_job_on_one_node_gets_its_cores_and_cards(nodes):
    first, _ = nodes
    sweep = ["rates", "flows.csv", "--set=epochs=2", "--dry-run"]
    first.run("sbatch", "--cpus-per-task=3", "--gpus-per-node=2", "--mem=4G", SCRIPT, *sweep)
    state = ["squeue", "--noheader", "--states=COMPLETED,FAILED", "--format=%T"]
    ended = wait_until(lambda: first.run(*state), "the job has ended")
    output = first.path("slurm-1.out").read_text()
    assert ended == "COMPLETED\n" and "of 3 cores and 2 GPUs" in output, output


def test_an_exclusive_job_gets_every_core_and_the_memory_of_its_gpus(nodes, gate):
    first, _ = nodes
    allocation = ["--nodes=2", "--exclusive", "--gpus-per-node=2", "--mem-per-gpu=2G"]
    first.run("sbatch", *allocation, SCRIPT, *ARGUMENTS, "--set=device=cpu", "--set=workers=1")
    for host in nodes:
        resources = wait_until(partial(declared_on, host), f"Ray runs on {host.name}")
        assert (resources["CPU"], resources["GPU"]) == (4, 2)
        assert 3 * 2**30 < resources["memory"] + resources["object_store_memory"] <= 4 * 2**30


def declared_on(host):
    """The resources of the host's Ray node, if it has one."""
    for process in host.processes().values():
        with suppress(psutil.Error):
            if found := re.search(r"--static_resource_list=(\S+)", " ".join(process.cmdline())):
                words = found[1].split(",")
                return dict(zip(words[::2], map(float, words[1::2]), strict=True))
    return None


def make_long_folder(nodes):
    """One that leaves no room for the name of a socket."""
    folder = HOME / ("scratch" * 16)
    for host in nodes:
        host.path(folder).mkdir()
    return folder
