"""Which task each Tune trial gets, and when it gives its worker up.

Tune ends a worker as soon as no trial waits for it, and ends one that is still starting as soon as
a warm one is free. So a task becomes a trial only when a warm worker is free for it, and a trial
stays on its worker, idle, until it has a successor. Workers are started by trials without a task,
the starters, which are also what an autoscaler sees.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from ids.errors import InputError
from ids.results import Result
from sweeps.execution.failures import Failures, WorkerError
from sweeps.execution.resources import Nodes, Share
from sweeps.planning.schedule import Schedule, Task

MOST_STARTERS = 200  # and how far down the queue a worker looks for a task
IDLE_SECONDS = 120  # after which a worker ends, so that an autoscaler can take its node away
_HANDOVER_SECONDS = 5


@dataclass(frozen=True)
class Step:
    """What a worker reports: a seed's result or, without one, that it is idle."""

    worker: str
    result: Result | None = None
    contender: Result | None = None  # the trial's best seed with its model, if it may win
    out_of_memory: bool = False
    other_code: bool = False
    idle_seconds: float = 0.0


@dataclass(eq=False)
class Slot:
    """One Tune trial."""

    share: Share
    nodes_lost: int  # when it was made
    task: Task | None = None
    unfinished: list[int] = field(default_factory=list)
    started: bool = False
    worker: str = ""
    proven: bool = False  # its worker has given a result
    handed_worker_at: float = -float("inf")


class Dispatcher:
    def __init__(
        self,
        schedule: Schedule,
        share_for: Callable[[Task], Share],
        nodes: Callable[[], Nodes],
        most_starters: int = MOST_STARTERS,
        most_workers: int = 0,
    ) -> None:
        """`most_workers` of 0 is no limit."""
        self._schedule, self._share_for, self._look = schedule, share_for, nodes
        self._most_starters, self._most_workers = most_starters, most_workers or float("inf")
        self._slots: list[Slot] = []
        self._new: deque[Slot] = deque()
        self._failures, self._has_lost_worker = Failures(), False
        self._nodes, self._looked_at = nodes(), time.monotonic()
        self.successor: Slot | None = None  # of the trial that ended last

    def next_slot(self) -> Slot | None:
        """One more trial that Tune should make now."""
        if not self._new:
            self._add_starters()
        return self._new.popleft() if self._new else None

    def on_step(self, slot: Slot, step: Step) -> bool:
        """Returns whether the trial ends, and leaves its worker to `successor` if there is one."""
        if step.other_code:
            raise InputError(
                f"the code of `ids` on {step.worker} is not the code that this sweep began "
                "with, so their results cannot be mixed: run the command again"
            )
        slot.worker = step.worker
        if step.result:
            self._record(slot, step.result, step)
        if slot.task:
            return False
        if successor := self._successor_of(slot, step.idle_seconds):
            successor.worker, successor.proven = slot.worker, slot.proven
            successor.handed_worker_at = time.monotonic()
        elif step.idle_seconds < IDLE_SECONDS and not self._is_in_the_way(slot):
            return False
        self.successor = successor
        self._slots.remove(slot)
        return True

    def on_death(self, slot: Slot, reason: str) -> None:
        task = slot.task
        # Many workers die with a node, and one that has given results was sound.
        suspect = not slot.proven and self._look().lost == slot.nodes_lost
        # While such a one lives, the fault is a node's or a trial's, and the sweep gets on.
        suspect &= not any(
            s.proven and bool(s.share.gpu) == bool(slot.share.gpu) for s in self._slots
        )
        trial, self._has_lost_worker = task.trial.key if task else slot, True
        if suspect and self._failures.is_lasting(bool(slot.share.gpu), trial):
            if not (task and slot.started):
                raise InputError(f"workers cannot start ({reason})")
            self._schedule.record(task, Result(slot.unfinished[0], failure=reason, crashed=True))
            raise WorkerError(f"one worker after another fails, so the sweep stops: {reason}")
        self._drop(slot, reason if slot.started else None)

    def on_all_ended(self, culprits: list[str], reason: str) -> None:
        """Tune has ended every worker, because of those named in `culprits`, if it is known."""
        self._new.clear()
        self.successor = None
        blamed = [slot for slot in self._slots if slot.worker in culprits]
        blamed = blamed or [slot for slot in self._slots if slot.task] or self._slots[:1]
        for slot in [slot for slot in self._slots if slot not in blamed[:1]]:
            self._drop(slot, reason if slot in blamed and slot.started else None)
        for slot in blamed[:1]:  # one event is one failure, however many workers it ends
            self.on_death(slot, reason)

    def waiting_for(self) -> str:
        """What the queue needs and the cluster lacks altogether, or nothing."""
        total = self._current_nodes().total
        for share in dict.fromkeys(slot.share for slot in self._slots if not slot.started):
            if any(total.get(name, 0) < amount for name, amount in share.resources.items()):
                return f"a node with {share} for each trial"
        if self._slots and not any(slot.started or slot.worker for slot in self._slots):
            return f"a worker with {self._slots[0].share}"
        return ""

    def _record(self, slot: Slot, result: Result, step: Step) -> None:
        task = slot.task
        assert task is not None
        slot.proven = True
        self._failures.clear(bool(slot.share.gpu))
        if not (step.out_of_memory and 0 < slot.share.gpu < 1):
            slot.unfinished.remove(result.seed)
            self._schedule.record(task, result, step.worker)
            if step.contender:
                self._schedule.watcher.keep(task.trial, step.contender)
        if step.out_of_memory or not slot.unfinished:
            slot.task = None
            self._schedule.end(task, tuple(slot.unfinished), out_of_memory=step.out_of_memory)
            self._schedule.refill()

    def _drop(self, slot: Slot, death: str | None) -> None:
        self._slots.remove(slot)
        if slot.task:
            self._schedule.end(slot.task, tuple(slot.unfinished), death)
            self._schedule.refill()

    def _successor_of(self, free: Slot, idle_seconds: float) -> Slot | None:
        share, queued = free.share, self._queued()
        waiting = [slot for slot in self._without_worker() if slot.share == share]
        if with_task := next((slot for slot in waiting if slot.task), None):
            return with_task
        # A trial cannot be taken back, so a starter that is no longer needed gets a turn instead.
        # The newest is the least likely to have a worker that is starting.
        needed = max(queued.count(share), self._room_for(share)[0] * (idle_seconds < IDLE_SECONDS))
        if len(waiting) > needed:
            return waiting[-1]
        if share not in queued:
            return None
        pending = {slot.share for slot in self._slots if not slot.started}
        tasks = list(enumerate(zip(self._schedule.queue, queued, strict=False)))
        if self._has_lost_worker and not free.proven:  # neighbours in a grid share their faults
            tasks.reverse()
        places = (at for at, (t, s) in tasks if s == share and self._is_unblamed(t))
        slot = self._add(share, self._schedule.take(next(places, queued.index(share))))
        # While only trials of other sizes wait, Tune would end the worker: this one goes first.
        return slot if share in pending or not pending else None

    def _is_unblamed(self, task: Task) -> bool:
        """After a death another trial goes first, to tell a fault of one from a fault of all."""
        return task.trial.key not in self._failures

    def _is_in_the_way(self, free: Slot) -> bool:
        """Whether trials of another size wait for what this idle worker holds."""
        if any(slot.task and slot.share == free.share for slot in self._new):
            return False
        others = Counter(self._queued())
        others.update(slot.share for slot in self._without_worker() if slot.task)
        if others and len(self._slots) >= self._most_workers:
            return True
        rooms = ((count, *self._room_for(share)) for share, count in others.items())
        return any(room < count and lack in free.share.resources for count, room, lack in rooms)

    def _add_starters(self) -> None:
        ready = Counter(slot.share for slot in self._slots if not slot.task)
        starters = Counter(slot.share for slot in self._slots if not (slot.task or slot.started))
        for share in self._queued():
            if ready[share]:
                ready[share] -= 1
            elif starters[share] < self._most_starters and len(self._slots) < self._most_workers:
                starters[share] += 1
                self._add(share)

    def _add(self, share: Share, task: Task | None = None) -> Slot:
        slot = Slot(share, self._current_nodes().lost, task, list(task.seeds if task else ()))
        self._slots.append(slot)
        self._new.append(slot)
        return slot

    def _queued(self) -> list[Share]:
        return list(map(self._share_for, islice(self._schedule.queue, MOST_STARTERS)))

    def _without_worker(self) -> list[Slot]:
        long_ago = time.monotonic() - _HANDOVER_SECONDS
        return [s for s in self._slots if not s.started and s.handed_worker_at < long_ago]

    def _room_for(self, share: Share) -> tuple[int, str]:
        """How many more such workers the cluster holds, and the resource that limits them."""
        held = Counter(slot.share for slot in self._slots if slot.worker or slot.started)
        total = self._current_nodes().total

        def room(name: str, amount: float) -> int:
            used = sum(count * each.resources.get(name, 0) for each, count in held.items())
            return int((total.get(name, 0) - used) / amount + 1e-6)

        return min((room(*wanted), wanted[0]) for wanted in share.resources.items())

    def _current_nodes(self) -> Nodes:
        if time.monotonic() > self._looked_at + 1:
            self._nodes, self._looked_at = self._look(), time.monotonic()
        return self._nodes
