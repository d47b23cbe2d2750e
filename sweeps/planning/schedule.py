"""Between a plan and an executor: what to run next, and what to do with each result."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Protocol

from ids.results import Result
from sweeps.planning.planner import Plan, Planner
from sweeps.planning.search import plan
from sweeps.store.folder import SweepFolder
from sweeps.store.journal import Extras, Record, same_metrics
from sweeps.store.trials import Trial

ATTEMPTS = 3  # for a seed whose worker or node dies


@dataclass(frozen=True)
class Task:
    """The seeds of a trial that are still to run."""

    trial: Trial
    seeds: tuple[int, ...]
    # If their scores add up to this, the trial may win, and its best seed's model is sent back.
    to_win: float = float("inf")
    deaths: int = 0  # of workers, while they ran the first of `seeds`
    share_factor: int = 1  # doubled each time the GPU's memory runs out


class Watcher(Protocol):
    """Follows a schedule, and keeps the winners' models."""

    def to_win(self, task: Task) -> float: ...

    def trial_done(self, trial: Trial) -> None: ...

    def keep(self, trial: Trial, result: Result) -> None:
        """`result` has the model of a trial that may win, or says why it could not be stored."""

    def last_tasks(self) -> list[Task]:
        """Asked whenever nothing is left to run, until there are none."""


class Schedule:
    def __init__(self, planner: Planner, folder: SweepFolder, watcher: Watcher) -> None:
        self.planner = planner
        self._folder = folder
        self._plan: Plan | None = plan(planner)
        self.watcher = watcher
        self.trials: list[Trial] = []  # that the plan has named so far
        self.queue: deque[Task] = deque()
        self._running = 0
        self.finished = False
        self.resumed = self.planned = self.done = 0  # in seeds

    def refill(self) -> None:
        """Queues all that the plan can name without further results."""
        trials = []
        for trial in self._plan or ():
            if trial is None:
                break
            trials.append(trial)
        else:
            self._plan = None
        if trials:
            self._folder.list_trials(trials)
            self.trials += trials
        for trial in trials:
            missing = self.planner.missing_seeds(trial)
            self.resumed += len(trial.seeds) - len(missing)
            self.planned += len(missing)
            if missing:
                self.queue.append(Task(trial, tuple(missing)))
            else:
                self.watcher.trial_done(trial)
        if not (self.finished or self._plan or self.queue or self._running):
            self.queue.extend(self.watcher.last_tasks())
            self.planned += sum(len(task.seeds) for task in self.queue)
            self.finished = not self.queue

    def next_task(self) -> Task | None:
        if not self.queue:
            self.refill()
        return self.take(0) if self.queue else None

    def take(self, place: int) -> Task:
        """Takes the task at this place out of the queue, to run it."""
        self._running += 1
        task = self.queue[place]
        del self.queue[place]
        return replace(task, to_win=self.watcher.to_win(task))

    def record(self, task: Task, result: Result, worker: str = "") -> None:
        trial, journal = task.trial, self.planner.journal
        self.done += 1
        earlier = journal.get(trial.key, result.seed)
        if earlier and not earlier.failure:  # it ran again, for its model
            if result.failure:
                self.watcher.keep(trial, result)
            if result.failure or same_metrics(earlier.metrics, result.metrics):
                return
        journal.append(
            Record.of(trial.key, result),
            Extras(result.curves, result.details),
            about={"dataset": trial.dataset, **trial.settings, "worker": worker},
        )
        if result.crashed:
            self.planner.crashed.add((trial.key, result.seed))
        if not self.planner.missing_seeds(trial):
            self.watcher.trial_done(trial)

    def end(
        self,
        task: Task,
        unfinished: tuple[int, ...],
        death: str | None = None,
        out_of_memory: bool = False,
    ) -> None:
        """A task's worker is done with it. The seeds that it left unfinished run next."""
        self._running -= 1
        if not unfinished:
            return
        deaths = (task.deaths if unfinished == task.seeds else 0) + bool(death)
        if deaths == ATTEMPTS:
            failure = f"its worker died {ATTEMPTS} times: {death}"
            self.record(task, Result(unfinished[0], failure=failure, crashed=True))
            unfinished, deaths = unfinished[1:], 0
        if unfinished:
            factor = task.share_factor * (2 if out_of_memory else 1)
            self.queue.appendleft(
                replace(task, seeds=unfinished, deaths=deaths, share_factor=factor)
            )
