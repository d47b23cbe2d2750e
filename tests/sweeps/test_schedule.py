import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

import ids
from ids.errors import InputError
from ids.flows.simulate import Traffic
from ids.results import Result
from sweeps.data import datasets
from sweeps.execution.dispatch import Dispatcher
from sweeps.execution.inputs import Inputs
from sweeps.execution.resources import Nodes, Share
from sweeps.planning.schedule import ATTEMPTS, Schedule
from sweeps.spec.spec import Spec
from sweeps.store.journal import Journal
from tests.sweeping import PROJECT

SETTINGS = {"positive": "identity", "negative": "drop-nodes", "seeds": 3}


def inputs_of(data, out):
    return Inputs.of(Spec.of({"study": "augmentations", "data": data, "set": SETTINGS}), out, None)


@pytest.fixture
def command(flows_file, tmp_path):
    """Makes the schedule of one more command on the same folder, and gives its journal."""
    inputs = inputs_of(flows_file, tmp_path)

    def start():
        journal = Journal(inputs.folder.journal_file)
        return Schedule(inputs.planner(journal), inputs.folder, Mock(last_tasks=list)), journal

    return start


def finish(schedule):
    """The seeds that it took."""
    seeds = []
    for task in iter(schedule.next_task, None):
        for seed in task.seeds:
            schedule.record(task, Result(seed))
        schedule.end(task, ())
        seeds += task.seeds
    assert schedule.finished
    return seeds


def test_a_seed_that_kills_its_workers_fails_alone_and_the_next_command_retries_it(command):
    schedule, journal = command()
    for _ in range(ATTEMPTS):
        task = schedule.next_task()
        assert task.seeds == (0, 1, 2)
        schedule.end(task, task.seeds, "killed")
    assert journal.get(task.trial.key, 0).failure == f"its worker died {ATTEMPTS} times: killed"
    assert finish(schedule)[:2] == [1, 2]
    assert finish(command()[0]) == [0]


def test_deaths_at_different_seeds_do_not_add_up(command):
    schedule, journal = command()
    for seed in range(3):
        for _ in range(ATTEMPTS - 2):
            task = schedule.next_task()
            schedule.end(task, task.seeds, "killed")
        task = schedule.next_task()
        schedule.record(task, Result(seed))
        schedule.end(task, task.seeds[1:], "killed")
    assert [journal.get(task.trial.key, seed).failure for seed in range(3)] == [None] * 3


def test_only_running_out_of_memory_doubles_the_share(command):
    schedule, _ = command()
    factors = []
    for reason in ({"out_of_memory": True}, {"death": "killed"}, {}, {"out_of_memory": True}, {}):
        factors.append((task := schedule.next_task()).share_factor)
        schedule.end(task, task.seeds, **reason)
    assert factors == [1, 2, 2, 2, 4]


def test_workers_that_cannot_start_end_the_sweep_and_fail_no_trial(command):
    schedule, journal = command()
    schedule.refill()
    dispatcher = Dispatcher(schedule, lambda _: Share(), lambda: Nodes({}, 0), most_workers=1)
    started = []
    with pytest.raises(InputError, match=r"workers cannot start \(.*'numba'\)"):
        while len(started) < 100:
            started.append(dispatcher.next_slot())
            dispatcher.on_death(started[-1], "ModuleNotFoundError: No module named 'numba'")
    assert len(started) == ATTEMPTS + 1
    assert len(journal) == 0


def test_data_that_changes_between_its_hash_and_its_reading_is_refused(tmp_path, monkeypatch):
    file, read = Traffic(flows=1000).write_csv(tmp_path / "flows.csv"), datasets.read

    def read_newer(*arguments):
        Traffic(flows=1000, seed=1).write_csv(file)
        return read(*arguments)

    monkeypatch.setattr(datasets, "read", read_newer)
    with pytest.raises(InputError, match="changed while it was read"):
        inputs_of(file, tmp_path / "out")


def test_changed_code_gets_another_folder_and_leaves_the_old_one_whole(
    flows_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    old = inputs_of(flows_file, None)
    with old.folder.claimed(old.resolved.spec, old.digests, old.code):
        spec = old.folder.spec_file.read_bytes()
    edited = shutil.copytree(PROJECT / "ids", "ids", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(ids, "__file__", f"{edited}/__init__.py")
    assert inputs_of(flows_file, None).folder == old.folder
    with Path(edited, "training.py").open("a") as source:
        source.write("FIXED = True\n")
    assert inputs_of(flows_file, None).folder != old.folder
    with pytest.raises(InputError, match="holds results of other code"):
        inputs_of(flows_file, old.folder.path)
    assert old.folder.spec_file.read_bytes() == spec


def test_a_job_keeps_its_folder_beyond_its_upload(flows_file, tmp_path, monkeypatch):
    (upload := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(upload)
    monkeypatch.setenv("SWEEPS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert inputs_of(flows_file, None).folder.path.parent == tmp_path / "home/runs"
    assert inputs_of(flows_file, "a/b").folder.path == tmp_path / "home/a/b"
    assert inputs_of(flows_file, tmp_path / "kept").folder.path == tmp_path / "kept"
    with pytest.raises(InputError, match="leaves out what git ignores"):
        inputs_of("ignored.csv", None)
