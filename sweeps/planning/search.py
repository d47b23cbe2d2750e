"""A search as a plan: Optuna proposes, a race over seeds weeds out, and fresh seeds confirm.

Only validation scores are read. Proposal i is made when proposal i − `parallel` has ended,
whatever else has, so the course of a search depends on neither timing nor the number of workers.
"""

from collections import deque
from collections.abc import Generator
from math import prod
from random import Random
from typing import TYPE_CHECKING, Any

from ids.settings import Settings
from sweeps.planning.planner import Plan, Planner
from sweeps.spec.options import for_method, of_method, plain_key, setting_keys
from sweeps.spec.resolve import Resolved, starting_point
from sweeps.spec.study import Search, Space
from sweeps.store.trials import Trial

if TYPE_CHECKING:
    import optuna

# Far from the seeds 0, 1, … of the final, so that a lucky one cannot flatter a finalist.
RACING_SEEDS = (1000, 1001, 1002)
_RACERS_PER_FINALIST = 3
_MOST_REPEATS = 2000  # in a row, before a space counts as exhausted


def plan(planner: Planner) -> Plan:
    """The study's search on each dataset, or else its grid."""
    if (search := planner.resolved.study.search) is None:
        yield from planner.grid()
        return
    for dataset in planner.digests:
        proposer = _Proposer(search, planner, dataset)
        tried = yield from _explore(search, planner, proposer)
        racers = _best(search, planner, tried, _RACERS_PER_FINALIST)
        raced = [planner.trial(dataset, each.config, RACING_SEEDS, racing=True) for each in racers]
        yield from raced
        yield from planner.wait_for(raced)
        finalists = [trial.config for trial in _best(search, planner, raced, 1)]
        yield from planner.with_comparisons(dataset, [proposer.reference, *finalists])


def space_of(resolved: Resolved) -> Space:
    """What the study searches, narrowed or widened by the user's own settings."""
    given: dict[str, list[Any]] = {}
    for point in (point for axis in resolved.axes.values() for point in axis):
        for key, value in point.items():
            given.setdefault(key, []).append(value)
    declared = setting_keys(*resolved.methods.values())
    searched = {key: values for key, values in resolved.study.searched.items() if key in declared}
    merged = {"method": given["method"], **searched, **given}
    distinct = {key: list(dict.fromkeys(values)) for key, values in merged.items()}
    return {k: v if isinstance(v[0], str) else sorted(v) for k, v in distinct.items()}


def _explore(
    search: Search, planner: Planner, proposer: "_Proposer"
) -> Generator[Trial | None, None, list[Trial]]:
    options = planner.resolved.options
    ended: list[Trial] = []
    running: deque[Trial] = deque()
    while True:
        while (
            len(running) < options.parallel
            and len(ended) + len(running) < options.trials
            and not _out_of_time(search, planner, ended, len(running))
            and (trial := proposer.ask())
        ):
            running.append(trial)
            yield trial
        if not running:
            return ended
        yield from planner.wait_for([running[0]])
        ended.append(running.popleft())
        proposer.tell(ended[-1])


def _best(search: Search, planner: Planner, trials: list[Trial], per_finalist: int) -> list[Trial]:
    places = per_finalist * (1 if search.cost else planner.resolved.options.finalists)
    groups: dict[Any, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: -(planner.score(trial) or 0)):
        if planner.score(trial) is not None:
            groups.setdefault(search.cost and getattr(trial.config, search.cost), []).append(trial)
    best = []
    for group in groups.values():
        leaders = {search.side(trial.config): trial for trial in reversed(group)}.values()
        best += group[:places] + [trial for trial in group[places:] if trial in leaders]
    return best


def _out_of_time(search: Search, planner: Planner, ended: list[Trial], running: int) -> bool:
    """The race and the final are part of the budget, so their cost is foreseen."""
    options = planner.resolved.options
    if not (options.train_minutes and ended):
        return False

    def seconds(trials: list[Trial]) -> float:  # of their first seed
        return sum(planner.records(trial)[0].seconds for trial in trials)

    exploring = seconds(ended) * (1 + running / len(ended))
    race = seconds(_best(search, planner, ended, _RACERS_PER_FINALIST)) * (len(RACING_SEEDS) - 1)
    final = seconds(_best(search, planner, ended, 1)) * 2 * options.seeds  # with baselines
    return exploring + race + final >= 60 * options.train_minutes


class _Proposer:
    """Optuna's TPE over a discrete space, never proposing a configuration twice."""

    def __init__(self, search: Search, planner: Planner, dataset: str) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._search, self._planner, self._dataset = search, planner, dataset
        resolved, space = planner.resolved, space_of(planner.resolved)
        # A shorthand's settings go together: `pair=a/b,c/d` does not allow a/d.
        self._shorthands = {
            k: v for k, v in resolved.axes.items() if k in resolved.study.shorthands
        }
        joint = {key for points in self._shorthands.values() for key in points[0]}
        self._space = {key: values for key, values in space.items() if key not in joint}
        self._size = prod(map(len, space.values()))
        firsts = {key: values[0] for key, values in space.items()}
        start = starting_point(resolved.study, resolved.spec)
        kind = resolved.methods[start["method"]]  # whose defaults hold where the user allows them
        given = {k: v[0] for k, v in space.items() if getattr(kind, plain_key(k), None) not in v}
        self.reference, self._firsts = resolved.config(given | start), start | firsts
        seed = planner.resolved.options.search_seed
        self._random = optuna.samplers.RandomSampler(seed)
        self._model = self._random if search.at_random else optuna.samplers.TPESampler(seed=seed)
        self._chance = Random(seed)
        directions: Any = ["maximize", "minimize"] if search.cost else ["maximize"]
        self._study = optuna.create_study(sampler=self._model, directions=directions)
        self._asked: dict[str, optuna.Trial] = {}
        for method in space["method"] if len(space["method"]) > 1 else ():
            self._study.enqueue_trial(self._defaults(method))

    def ask(self) -> Trial | None:
        """None when the space is exhausted."""
        import optuna

        self._study.sampler = self._model
        for attempt in range(min(_MOST_REPEATS, 20 * self._size)):
            trial = self._study.ask()
            config = self._suggest(trial)
            proposed = self._planner.trial(self._dataset, config, RACING_SEEDS[:1], racing=True)
            if proposed.key not in self._asked:
                self._asked[proposed.key] = trial
                return proposed
            # A repeat is still the best guess, so its neighbours are tried, ever further off.
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)  # which TPE ignores
            self._study.sampler = self._random
            kept = self._chance.sample(
                list(trial.params), max(0, len(trial.params) - 1 - attempt // 4)
            )
            self._study.enqueue_trial({key: trial.params[key] for key in kept})
        return None

    def tell(self, trial: Trial) -> None:
        cost = [getattr(trial.config, self._search.cost)] if self._search.cost else []
        self._study.tell(self._asked[trial.key], [self._planner.score(trial) or 0, *cost])

    def _defaults(self, method: str) -> dict[str, Any]:
        """As Optuna's parameters. Every method gets one trial at its own defaults."""
        kind, chosen = self._planner.resolved.methods[method], dict[str, Any](method=method)
        for key, values in self._space.items():
            if key != "method" and (default := getattr(kind, plain_key(key), None)) in values:
                chosen[key] = default if isinstance(default, str) else values.index(default)
        return chosen

    def _reads(self, chosen: dict[str, Any], key: str) -> bool:
        method, plain = chosen["method"], plain_key(key)
        in_force = for_method(method, plain) if plain in of_method(chosen, method) else plain
        described = self._planner.resolved.config(chosen).described()
        return key == in_force and described.get(plain) is not None

    def _suggest(self, trial: "optuna.Trial") -> Settings:
        resolved, chosen = self._planner.resolved, dict(self._firsts)
        for key, points in self._shorthands.items():
            chosen |= points[trial.suggest_categorical(key, range(len(points)))]
        for key, values in self._space.items():
            if len(values) == 1 or not self._reads(chosen, key):
                continue
            if isinstance(values[0], str):
                chosen[key] = trial.suggest_categorical(key, values)
            else:  # by rank, so that TPE knows which values are neighbours
                chosen[key] = values[trial.suggest_int(key, 0, len(values) - 1)]
        config = resolved.config(chosen)
        return self._search.plainest(config)
