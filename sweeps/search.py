"""A search as a plan: Optuna proposes, a race over seeds weeds out, and fresh seeds confirm.

Only validation F1 is read. Proposal i is made when proposal i − `parallel` has ended, whatever else
has, so the course of a search depends on neither timing nor the number of workers.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ids.settings import Settings
from sweeps.plan import Job, Planner
from sweeps.spec import Spec

if TYPE_CHECKING:
    import optuna

    from sweeps.resolve import Resolved
    from sweeps.studies.base import Study

# Far from the seeds 0, 1, … of the final, so that a lucky one cannot flatter a finalist.
RACING_SEEDS = (1000, 1001, 1002)
_RACERS_A_FINALIST = 3
_MOST_REPEATS = 2000  # in a row, before a space counts as exhausted

Space = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Search:
    # Whether a setting can change anything, given those chosen before it.
    matters: Callable[[str, Any], bool] = lambda key, config: True
    # Of the configurations that compute the same, the one that stands for all.
    plainest: Callable[[Any], Settings] = lambda config: config
    # A setting to minimise as well. Each of its values then has its own race and its own finalist.
    cost: str | None = None
    at_random: bool = False  # for comparison: without Optuna's model

    def __call__(self, planner: Planner) -> Iterator[Job | None]:
        for dataset in planner.digests:
            yield from self._on(planner, dataset)

    def _on(self, planner: Planner, dataset: str) -> Iterator[Job | None]:
        proposer = _Proposer(self, planner, dataset)
        tried = yield from self._explore(planner, proposer)
        racers = self._best(planner, tried, _RACERS_A_FINALIST)
        raced = [planner.job(dataset, job.config, RACING_SEEDS, racing=True) for job in racers]
        yield from raced
        yield from planner.wait_for(raced)
        finalists = [job.config for job in self._best(planner, raced, 1)]
        yield from planner.with_comparisons(dataset, [proposer.reference, *finalists])

    def _explore(
        self, planner: Planner, proposer: "_Proposer"
    ) -> Generator[Job | None, None, list[Job]]:
        options = planner.resolved.options
        ended: list[Job] = []
        running: deque[Job] = deque()
        while True:
            while (
                len(running) < options.parallel
                and len(ended) + len(running) < options.trials
                and not self._out_of_time(planner, ended, len(running))
                and (job := proposer.ask())
            ):
                running.append(job)
                yield job
            if not running:
                return ended
            yield from planner.wait_for([running[0]])
            ended.append(running.popleft())
            proposer.tell(ended[-1])

    def _best(self, planner: Planner, jobs: list[Job], a_finalist: int) -> list[Job]:
        places = a_finalist * (1 if self.cost else planner.resolved.options.finalists)
        groups: dict[Any, list[Job]] = {}
        for job in sorted(jobs, key=lambda job: -_score(planner, job)):
            if _score(planner, job):
                groups.setdefault(self.cost and getattr(job.config, self.cost), []).append(job)
        return [job for group in groups.values() for job in group[:places]]

    def _out_of_time(self, planner: Planner, ended: list[Job], running: int) -> bool:
        """The race and the final are part of the budget, so their cost is foreseen."""
        options = planner.resolved.options
        if not (options.train_minutes and ended):
            return False

        def seconds(jobs: list[Job]) -> float:  # of their first seed
            return sum(planner.records(job.trial)[0].seconds for job in jobs)

        exploring = seconds(ended) * (1 + running / len(ended))
        race = seconds(self._best(planner, ended, _RACERS_A_FINALIST)) * (len(RACING_SEEDS) - 1)
        final = seconds(self._best(planner, ended, 1)) * 2 * options.seeds  # with baselines
        return exploring + race + final >= 60 * options.train_minutes


def space_of(resolved: "Resolved") -> Space:
    """What the study searches, narrowed or widened by the user's own settings."""
    given: dict[str, list[Any]] = {}
    for point in (point for axis in resolved.axes.values() for point in axis):
        for key, value in point.items():
            given.setdefault(key, []).append(value)
    merged = {**resolved.study.searched, **given}
    distinct = {key: list(dict.fromkeys(values)) for key, values in merged.items()}
    return {k: v if isinstance(v[0], str) else sorted(v) for k, v in distinct.items()}


def starting_point(study: "Study", spec: Spec) -> Settings:
    """The default configuration, as far as the resolved spec allows. It is always a finalist."""
    defaults = vars(study.method.config())
    given = {key: values for key, values in spec.set.items() if key in defaults}
    changed: dict[str, Any] = {k: v[0] for k, v in given.items() if defaults[k] not in v}
    return study.method.config(**changed)


def _score(planner: Planner, job: Job) -> float:
    """Mean validation F1, or 0 if a seed failed."""
    scores = [record.metrics.get("val_f1") for record in planner.records(job.trial)]
    return 0.0 if None in scores else fmean(score or 0 for score in scores)


class _Proposer:
    """Optuna's TPE over a discrete space, never proposing a configuration twice."""

    def __init__(self, search: Search, planner: Planner, dataset: str) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._search, self._planner, self._dataset = search, planner, dataset
        self._space = space_of(planner.resolved)
        self._config = planner.resolved.study.method.config
        self.reference = starting_point(planner.resolved.study, planner.resolved.spec)
        seed = planner.resolved.options.search_seed
        self._random = optuna.samplers.RandomSampler(seed)
        self._model = self._random if search.at_random else optuna.samplers.TPESampler(seed=seed)
        self._chance = Random(seed)
        directions: Any = ["maximize", "minimize"] if search.cost else ["maximize"]
        self._study = optuna.create_study(sampler=self._model, directions=directions)
        self._asked: dict[str, optuna.Trial] = {}

    def ask(self) -> Job | None:
        """None when the space is exhausted."""
        import optuna

        self._study.sampler = self._model
        for attempt in range(min(_MOST_REPEATS, 20 * prod(map(len, self._space.values())))):
            trial = self._study.ask()
            config = self._suggest(trial)
            job = self._planner.job(self._dataset, config, RACING_SEEDS[:1], racing=True)
            if job.trial.key not in self._asked:
                self._asked[job.trial.key] = trial
                return job
            # A repeat is still the best guess, so its neighbours are tried, ever further off.
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)  # which TPE ignores
            self._study.sampler = self._random
            kept = self._chance.sample(
                list(trial.params), max(0, len(trial.params) - 1 - attempt // 4)
            )
            self._study.enqueue_trial({key: trial.params[key] for key in kept})
        return None

    def tell(self, job: Job) -> None:
        cost = [getattr(job.config, self._search.cost)] if self._search.cost else []
        self._study.tell(self._asked[job.trial.key], [_score(self._planner, job), *cost])

    def _suggest(self, trial: "optuna.Trial") -> Settings:
        chosen = dict(vars(self.reference))
        for key, values in self._space.items():
            config = self._config(**chosen)
            if len(values) == 1 or key in config.unused() or not self._search.matters(key, config):
                continue
            if isinstance(values[0], str):
                chosen[key] = trial.suggest_categorical(key, values)
            else:  # by rank, so that TPE knows which values are neighbours
                chosen[key] = values[trial.suggest_int(key, 0, len(values) - 1)]
        return self._search.plainest(self._config(**chosen))
