"""What the dispatcher asks of Tune, and how it takes the deaths of workers."""

from collections import Counter
from contextlib import suppress
from itertools import count
from unittest.mock import Mock

import pytest

from ids.results import Result
from sweeps.execution.dispatch import IDLE_SECONDS, MOST_STARTERS, Dispatcher, Step
from sweeps.execution.failures import WorkerError
from sweeps.execution.inputs import Inputs
from sweeps.execution.resources import Nodes, Share
from sweeps.planning.schedule import ATTEMPTS, Schedule
from sweeps.spec.spec import Spec
from sweeps.store.journal import Journal

CPU, GPU = Share(0, 2**30), Share(0.5, 2**30)
CUDA_ERROR = "AcceleratorError: CUDA error: no kernel image is available"


class Cluster:
    """Tune's part: it places trials while there is room, and hands workers over."""

    def __init__(self, inputs, cores, gpus=0, share_for=lambda task: CPU, **limits):
        self.journal = Journal(inputs.folder.journal_file)
        planner = inputs.planner(self.journal)
        self.schedule = Schedule(planner, inputs.folder, Mock(last_tasks=list))
        self.schedule.refill()
        self.total, self.lost = {"CPU": cores, "GPU": gpus, "memory": 2**40}, 0
        self.dispatcher = Dispatcher(
            self.schedule, share_for, lambda: Nodes(self.total, self.lost), **limits
        )
        self.pending, self.workers, self.ran, self._numbers = [], {}, [], count(1)
        self.starts = 0

    def place(self):
        self.pending += iter(self.dispatcher.next_slot, None)
        for slot in list(self.pending):
            held = [each.share for each in (slot, *self.workers.values())]
            if len(held) <= self.total["CPU"] and sum(s.gpu for s in held) <= self.total["GPU"]:
                self.starts = next(self._numbers)
                self._start(slot, f"worker {self.starts}")

    def step(self, worker, dies=lambda slot: None, idle_seconds=0):
        slot = self.workers[worker]
        if reason := dies(slot):
            return self.dispatcher.on_death(self.workers.pop(worker), reason)
        result = slot.task and Result(slot.unfinished[0])
        if result:
            self.ran.append((slot.task.trial, slot.share))
        if self.dispatcher.on_step(slot, Step(worker, result, idle_seconds=idle_seconds)):
            del self.workers[worker]
            self.pending += iter(self.dispatcher.next_slot, None)
            if self.dispatcher.successor:
                self._start(self.dispatcher.successor, worker)
        return None

    def run(self, rounds=1000, **options):
        for _ in range(rounds):
            self.place()
            for worker in list(self.workers):
                self.step(worker, **options)
            if self.schedule.finished:
                return

    def _start(self, slot, worker):
        self.pending.remove(slot)
        slot.started, self.workers[worker] = True, slot


@pytest.fixture
def inputs(flows_file, tmp_path):
    def of(study="augmentations", **settings):
        given = {"seeds": 2, "device": "cpu"} | settings
        return Inputs.of(
            Spec.of({"study": study, "data": flows_file, "set": given}), tmp_path, None
        )

    return of


def with_gpus(task):
    return GPU if task.trial.role == "candidate" else CPU


def test_trials_run_in_their_order_on_workers_that_start_once(inputs):
    cluster = Cluster(inputs(), cores=3)
    queued = [task.trial.key for task in cluster.schedule.queue]
    cluster.run()
    assert cluster.schedule.finished and cluster.starts == 3
    assert list(dict.fromkeys(trial.key for trial, _ in cluster.ran)) == queued
    assert not cluster.pending  # or an autoscaler would add nodes for nothing


def test_an_empty_cluster_is_asked_for_many_workers_of_each_size_and_that_is_said(inputs):
    cluster = Cluster(inputs(lr=[0.1, 0.2, 0.3]), cores=0, share_for=with_gpus)
    cluster.place()
    asked = Counter(slot.share for slot in cluster.pending)
    assert asked.total() == MOST_STARTERS and asked[GPU] > 150 and asked[CPU] >= 4
    assert cluster.dispatcher.waiting_for().startswith(
        "a node with a core, 0.5 of a GPU and 1.0 GiB of memory"
    )


def test_no_more_workers_are_asked_for_than_allowed(inputs):
    cluster = Cluster(inputs(), cores=8, most_workers=2)
    cluster.run()
    assert cluster.schedule.finished and cluster.starts == 2


@pytest.mark.parametrize(("cores", "limit"), [(1, 0), (2, 0), (8, 0), (8, 1)])
def test_workers_make_room_for_trials_of_another_size(inputs, cores, limit):
    cluster = Cluster(inputs(), cores, 1, with_gpus, most_workers=limit)
    cluster.run()
    assert cluster.schedule.finished and cluster.starts <= 7
    assert {(trial.role, share) for trial, share in cluster.ran} == {
        ("candidate", GPU),
        ("control", CPU),
    }


def test_an_idle_worker_stays_until_it_has_long_been_idle(inputs):
    cluster = Cluster(inputs(pair="identity/perm-all-edges"), cores=2)
    cluster.place()
    for _ in range(50):  # the other is slow
        cluster.step("worker 2")
    cluster.step("worker 2", idle_seconds=IDLE_SECONDS - 1)
    assert not cluster.schedule.queue and len(cluster.workers) == 2
    cluster.step("worker 2", idle_seconds=IDLE_SECONDS)
    assert list(cluster.workers) == ["worker 1"]


@pytest.mark.parametrize("cores", [1, 2])
def test_a_lasting_error_stops_the_sweep_after_a_few_workers_and_is_journalled(inputs, cores):
    given = inputs()
    cluster = Cluster(given, cores, 1, with_gpus)
    with pytest.raises(WorkerError, match=CUDA_ERROR):
        cluster.run(dies=lambda slot: slot.task and slot.share.gpu and CUDA_ERROR)
    assert cluster.starts <= 2 * (ATTEMPTS + 1)
    assert CUDA_ERROR in given.folder.journal_file.read_text()


def test_a_trial_that_kills_its_workers_fails_alone(inputs):
    cluster = Cluster(inputs(), cores=2)
    fatal = cluster.schedule.queue[7].trial
    cluster.run(dies=lambda slot: slot.task and slot.task.trial == fatal and "a signal")
    assert cluster.schedule.finished and len(cluster.journal) == 2 * 104
    failures = {cluster.journal.get(fatal.key, seed).failure for seed in fatal.seeds}
    assert failures == {f"its worker died {ATTEMPTS} times: a signal"}


@pytest.mark.parametrize("cores", [2, 8])
def test_a_row_of_trials_that_kill_their_workers_does_not_block_the_others(inputs, cores):
    cluster = Cluster(inputs(), cores)

    def is_fatal(trial):
        return trial.settings["positive"] == "perm-edges"

    with suppress(WorkerError):  # once only those are left
        cluster.run(dies=lambda slot: slot.task and is_fatal(slot.task.trial) and "a signal")
    assert len(cluster.ran) == 2 * 94


def test_workers_that_cannot_start_on_one_node_do_not_stop_the_sound_ones(inputs):
    cluster = Cluster(inputs(), cores=8)
    cluster.run(rounds=2)
    for _ in range(10):
        cluster.dispatcher.on_death(cluster.pending.pop(), CUDA_ERROR)
    cluster.run()
    assert cluster.schedule.finished and len(cluster.ran) == 2 * 104


def test_one_event_that_ends_every_worker_is_no_lasting_error(inputs):
    cluster = Cluster(inputs(), cores=8)
    cluster.run(rounds=1)
    cluster.dispatcher.on_all_ended([], "an object was lost")
    assert len(cluster.schedule.queue) == 104


def test_the_workers_of_a_lost_node_are_no_lasting_error(inputs):
    cluster = Cluster(inputs(), cores=16)
    cluster.run(rounds=1)
    cluster.lost += 1
    for worker in list(cluster.workers):
        cluster.step(worker, dies=lambda slot: "the node died")
    cluster.run()
    assert cluster.schedule.finished and len(cluster.ran) == len(cluster.journal) == 2 * 104


def test_when_tune_gives_up_only_the_culprit_is_blamed(inputs):
    cluster = Cluster(inputs(), cores=3)
    cluster.run(rounds=1)
    culprit = cluster.workers["worker 2"].task.trial
    cluster.dispatcher.on_all_ended(["worker 2"], "the node is low on memory")
    assert len(cluster.schedule.queue) == 104
    assert [task.trial for task in cluster.schedule.queue if task.deaths] == [culprit]
