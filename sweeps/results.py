"""A sweep's results as tables, from its folder alone: also while it runs, and without its data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ids.errors import InputError
from ids.storage import Stored
from sweeps.analysis.summary import Comparison, compare, summarise
from sweeps.folder import SweepFolder
from sweeps.journal import Journal
from sweeps.naming import namer, varying_keys
from sweeps.plan import Trial
from sweeps.spec import Spec
from sweeps.studies import STUDIES
from sweeps.studies.base import Effect, Study


def trial_rows(trial: Trial, journal: Journal, effect: Effect) -> list[dict[str, Any]]:
    """The outcome and metrics of each seed that has ended."""
    rows = []
    for record in filter(None, (journal.get(trial.key, seed) for seed in trial.seeds)):
        row = {
            "seed": record.seed,
            "status": "failed" if record.failure else "pruned" if trial.racing else "ok",
            "reason": record.failure,
            "role": trial.role,
            "device": record.device,
            "seconds": record.seconds,
            **record.metrics,
        }
        baseline = trial.baseline and journal.get(trial.baseline, record.seed)
        if baseline and baseline.metrics.get("f1") and not record.failure:
            row[effect.column] = effect.of(record.metrics["f1"], baseline.metrics["f1"])
        rows.append(row)
    return rows


@dataclass(frozen=True)
class Results:
    folder: SweepFolder
    spec: Spec
    study: Study
    datasets: list[str]
    trials: dict[str, Trial]
    journal: Journal

    @classmethod
    def read(cls, folder: SweepFolder) -> "Results":
        datasets, spec = list(folder.recorded().datasets), Spec.read(folder.spec_file)
        trials = {trial.key: trial for trial in folder.trials()}
        return cls(
            folder, spec, STUDIES[spec.study], datasets, trials, Journal(folder.journal_file)
        )

    @cached_property
    def rows(self) -> pd.DataFrame:
        """results.csv"""
        effect, name = self.study.method.effect, namer(self.study, self.spec)
        rows = [
            {"dataset": trial.dataset, "name": name(trial), **trial.settings, **row, "trial": key}
            for key, trial in self.trials.items()
            for row in trial_rows(trial, self.journal, effect)
        ]
        outcome = ["seed", "status", "reason", "role", "device", "seconds"]
        scores = ["val_f1", "f1", "pr_auc", effect.column]
        first = ["dataset", "name", *self.setting_keys, *outcome, *scores]
        table = pd.DataFrame(rows)
        rest = table.columns.difference([*first, "trial"], sort=False)
        table = table.reindex(columns=[*first, *rest, "trial"])
        # Whole numbers stay whole beside the blanks of settings that a control does not read.
        whole = {k for t in self.trials.values() for k, v in t.settings.items() if type(v) is int}
        return table.astype(dict.fromkeys(whole, "Int64") | dict.fromkeys(scores, float))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """summary.csv"""
        columns = list(self.rows.columns)
        metrics = columns[columns.index("val_f1") : -1]
        effect = self.study.method.effect.column
        parts = [
            summarise(self.rows_of(dataset), metrics, effect, self.seeds, self._baselines)
            for dataset in self.datasets
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def seeds(self) -> int:
        return int(self.spec.set["seeds"][0])

    @property
    def setting_keys(self) -> list[str]:
        return next((list(trial.settings) for trial in self.trials.values()), [])

    @property
    def varying(self) -> list[str]:
        """The settings that differ among the candidates."""
        return [key for key in varying_keys(self.study, self.spec) if key in self.setting_keys]

    @property
    def unfinished(self) -> int:
        return sum(len(trial.seeds) for trial in self.trials.values()) - len(self.rows)

    @property
    def failures(self) -> pd.DataFrame:
        return self.rows[self.rows["status"] == "failed"]

    def rows_of(self, dataset: str) -> pd.DataFrame:
        return self.rows[self.rows["dataset"] == dataset]

    def finished(self, dataset: str, role: str = "candidate") -> pd.DataFrame:
        """The summary rows that ran all their seeds, best on validation first."""
        s = self.summary
        whole = (s["status"] == "ok") & (s["n_seeds"] == self.seeds)
        return s[(s["dataset"] == dataset) & (s["role"] == role) & whole]

    def winner(self, dataset: str) -> Trial | None:
        return next((self.trials[key] for key in self.finished(dataset)["trial"]), None)

    def saved_origin(self, dataset: str) -> dict[str, Any]:
        """What `best/` says of itself; nothing, until it holds this command's winner."""
        try:
            origin = Stored.read(self.folder.best(dataset)).meta["origin"]
        except (InputError, KeyError):
            return {}
        winner = self.winner(dataset)
        return origin if winner and origin.get("trial") == winner.key else {}

    def controls_of(self, candidate: str) -> pd.DataFrame:
        """The summary rows of the finished controls that share a trial's settings, by name."""
        trial, naming = self.trials[candidate], self.study.method.control_key
        controls = self.finished(trial.dataset, "control")

        def shares(key: str) -> bool:
            own = self.trials[key].settings | {naming: None}
            return all(value in (None, trial.settings[name]) for name, value in own.items())

        shared = controls[controls["trial"].map(shares).astype(bool)]
        return shared.set_index(shared[naming].rename(None))

    def comparison(self, dataset: str) -> Comparison | None:
        return compare(self.rows_of(dataset), self.study.method.effect.column, self._baselines)

    def details(self, trial: Trial) -> list[dict[str, Any]]:
        """The trainer's details of each seed that succeeded."""
        records = (self.journal.get(trial.key, seed) for seed in trial.seeds)
        return [
            self.journal.extras(r.trial, r.seed).details for r in records if r and not r.failure
        ]

    @cached_property
    def profiles(self) -> dict[str, list[dict[str, Any]]]:
        return self.folder.profiles()

    def simulated(self, dataset: str) -> bool:
        return any(profile["simulated"] for profile in self.profiles.get(dataset, []))

    def title(self, dataset: str) -> str:
        """The dataset's name, and the word that simulated data always carries."""
        unsaid = self.simulated(dataset) and "simulated" not in dataset
        return f"{dataset} (simulated)" if unsaid else dataset

    @cached_property
    def _baselines(self) -> dict[str, str | None]:
        return {key: trial.baseline for key, trial in self.trials.items()}
