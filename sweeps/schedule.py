"""Between a plan and the runner: what to run next, and what to do with each outcome."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ids.results import Result
from sweeps.folder import SweepFolder
from sweeps.journal import Extras, Record
from sweeps.plan import Job, Planner, Trial

ATTEMPTS = 3  # for a seed whose worker or node dies


@dataclass(frozen=True)
class Task:
    """The seeds of a job that are still to run."""

    job: Job
    seeds: tuple[int, ...]
    on_model: Callable[[Result], None] | None = None  # set to retrain a winner, and keep it
    deaths: int = 0  # of workers, while they ran the first of `seeds`
    share_factor: int = 1  # doubled each time the GPU's memory runs out


class Schedule:
    def __init__(
        self,
        planner: Planner,
        folder: SweepFolder,
        last_tasks: Callable[[], list[Task]],
        on_trial_done: Callable[[Trial], None],
    ) -> None:
        """`last_tasks` is asked once, when every job of the plan has ended."""
        self._planner = planner
        self._folder = folder
        self._plan: Iterator[Job | None] | None = planner.resolved.study.plan(planner)
        self._last_tasks: Callable[[], list[Task]] | None = last_tasks
        self._on_trial_done = on_trial_done
        self.queue: deque[Task] = deque()
        self._running = 0
        self.resumed = self.planned = self.done = 0  # in seeds
        self.lost_models: list[str] = []

    def refill(self) -> None:
        """Queues all that the plan can name without further results."""
        jobs = []
        for job in self._plan or ():
            if job is None:
                break
            jobs.append(job)
        else:
            self._plan = None
        if jobs:
            self._folder.list_trials(job.trial for job in jobs)
        for job in jobs:
            missing = self._planner.missing_seeds(job.trial)
            self.resumed += len(job.trial.seeds) - len(missing)
            self.planned += len(missing)
            if missing:
                self.queue.append(Task(job, tuple(missing)))
            else:
                self._on_trial_done(job.trial)
        if self._last_tasks and not (self._plan or self.queue or self._running):
            self.queue.extend(self._last_tasks())
            self._last_tasks = None

    @property
    def finished(self) -> bool:
        return not (self._last_tasks or self.queue or self._running)

    def next_task(self) -> Task | None:
        if not self.queue:
            self.refill()
        self._running += bool(self.queue)
        return self.queue.popleft() if self.queue else None

    def record(
        self, task: Task, result: Result, device: str, crashed: bool = False, worker: str = ""
    ) -> None:
        trial = task.job.trial
        if task.on_model:
            if result.model:
                task.on_model(result)
            else:
                self.lost_models.append(f"{trial.dataset}: {result.failure}")
            return
        self._planner.journal.append(
            Record(
                trial.key,
                result.seed,
                device,
                result.seconds,
                result.metrics,
                result.failure,
                crashed,
            ),
            Extras(result.curves, result.details),
            about={"dataset": trial.dataset, **trial.settings, "worker": worker},
        )
        if crashed:
            self._planner.crashed.add((trial.key, result.seed))
        self.done += 1
        if not self._planner.missing_seeds(trial):
            self._on_trial_done(trial)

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
            self.record(task, Result(unfinished[0], failure=failure), "", crashed=True)
            unfinished, deaths = unfinished[1:], 0
        if unfinished:
            factor = task.share_factor * (2 if out_of_memory else 1)
            self.queue.appendleft(
                replace(task, seeds=unfinished, deaths=deaths, share_factor=factor)
            )
