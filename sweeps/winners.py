"""`best/`: each dataset's winner at its best seed, with the very weights that were scored.

A worker sends back the model of a trial that leads as it ends. If the winner's is not to be had,
as after a narrower command, its seed runs again, and the journal then takes that run's scores.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from ids.errors import InputError
from ids.flows.table import FlowTable
from ids.models import Model
from ids.origin import origin_of
from ids.results import CHOSEN_ON, Result
from ids.storage import Stored
from sweeps.analysis.results import Results, as_chosen
from sweeps.data.later_files import tested
from sweeps.planning.planner import Planner
from sweeps.planning.schedule import Task
from sweeps.store.folder import SweepFolder
from sweeps.store.trials import Trial

_ROUNDING = 1e-12  # of a mean; within it the earlier trial wins


class Winners:
    def __init__(
        self, planner: Planner, folder: SweepFolder, on_trial_done: Callable[[Trial], None]
    ) -> None:
        self._planner, self._folder, self._on_trial_done = planner, folder, on_trial_done
        self._candidates: dict[str, Trial] = {}  # that ran all their seeds, by key
        self._order: dict[str, int] = {}  # in which trials began
        self.leaders: dict[str, tuple[float, Trial]] = {}  # by dataset
        self._run_again: dict[tuple[str, int], Stored | None] = {}
        self.lost: list[str] = []  # why a model could not be stored

    def to_win(self, task: Task) -> float:
        trial = task.trial
        self._order.setdefault(trial.key, len(self._order))
        if trial.role != "candidate" or trial.racing:
            return float("inf")
        if trial.dataset not in self.leaders or (trial.key, task.seeds[0]) in self._run_again:
            return -float("inf")
        others = (r for r in self._planner.records(trial) if r.seed not in task.seeds)
        so_far = sum(record.metrics.get(CHOSEN_ON, -float("inf")) for record in others)
        return (self.leaders[trial.dataset][0] - _ROUNDING) * len(trial.seeds) - so_far

    def trial_done(self, trial: Trial) -> None:
        self._on_trial_done(trial)
        place = self._order.setdefault(trial.key, -1)
        if (
            trial.role != "candidate"
            or trial.racing
            or (score := self._planner.score(trial)) is None
        ):
            return
        self._candidates[trial.key] = trial
        best, leader = self.leaders.get(trial.dataset, (-float("inf"), trial))
        earlier = place < self._order[leader.key]
        if score > best + (-_ROUNDING if earlier else _ROUNDING):
            self.leaders[trial.dataset] = score, trial

    def keep(self, trial: Trial, result: Result) -> None:
        again = (trial.key, result.seed) in self._run_again
        if result.model is None:
            if again:
                self.lost.append(f"{trial.dataset}: {result.failure}")
            return
        resolved, profiles = self._planner.resolved, self._folder.profiles()[trial.dataset]
        origin = origin_of(
            result,
            trial.dataset,
            any(profile["simulated"] for profile in profiles),
            asdict(resolved.reading),
            profiles[-1]["format"],
            study=resolved.study.name,
            trial=trial.key,
            chosen_threshold=result.model.meta["threshold"],
            plugins=[plugin.name for plugin in resolved.plugins],
        )
        model = replace(result.model, meta=result.model.meta | {"origin": origin})
        if again:
            self._run_again[trial.key, result.seed] = model
        elif self.leaders.get(trial.dataset, (0, None))[1] == trial:
            self._save(model, trial.dataset)

    def last_tasks(self) -> list[Task]:
        """Puts each winner in its place, or asks for its seed to be run again."""
        results, tasks = Results.read(self._folder), []
        for dataset in results.datasets:
            if (winner := results.winner(dataset)) is None or results.saved_origin(dataset):
                continue
            seed = results.best_seed(winner)
            if model := self._run_again.get((winner.key, seed)) or _saved_earlier(results, dataset):
                self._save(model, dataset)
            elif (winner.key, seed) not in self._run_again:
                self._run_again[winner.key, seed] = None
                tasks.append(Task(self._candidates[winner.key], (seed,)))
        return tasks

    def _save(self, model: Stored, dataset: str) -> None:
        with self._folder.keeping_permissions():
            model.write(self._folder.best(dataset))


def score_test_files(folder: SweepFolder, files: list[FlowTable]) -> None:
    """Scores each saved winner on the files of `--test`."""
    results, found = Results.read(folder), {}
    for dataset in results.datasets:
        if origin := results.saved_origin(dataset):
            model = Model.of(as_chosen(Stored.read(folder.best(dataset)))).trained
            found[dataset] = {key: origin[key] for key in ("trial", "seed")}
            found[dataset]["files"] = [tested(model, table) for table in files]
    folder.write_tests(found)


def _saved_earlier(results: Results, dataset: str) -> Stored | None:
    for folder in results.folder.saved_models(dataset):
        with suppress(InputError):
            if results.is_winners((model := Stored.read(folder)).meta.get("origin", {}), dataset):
                return as_chosen(model)
    return None
