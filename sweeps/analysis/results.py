"""A sweep's results as tables, from its folder alone: also while it runs, and without its data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from ids.errors import InputError
from ids.results import CHOSEN_ON
from ids.storage import Stored
from sweeps.analysis.naming import namer, varying_keys
from sweeps.analysis.summary import Comparison, compare, summarise
from sweeps.spec.spec import Spec
from sweeps.spec.study import STUDIES, Effect, Study
from sweeps.store.folder import SweepFolder
from sweeps.store.journal import Journal, same_metrics
from sweeps.store.trials import Trial

_OUTCOME = ("seed", "status", "reason", "role", "device", "seconds")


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
        if "val_f1" in row:  # format 1 chose on it
            row.setdefault(CHOSEN_ON, row["val_f1"])
        baseline = trial.baseline and journal.get(trial.baseline, record.seed)
        if baseline and baseline.metrics.get(effect.metric) and not record.failure:
            own, other = record.metrics[effect.metric], baseline.metrics[effect.metric]
            row[effect.column] = effect.of(own, other)
        rows.append(row)
    return rows


def as_chosen(model: Stored) -> Stored:
    """A winner with the threshold that its sweep chose, whatever a user has made of it since."""
    chosen = model.meta.get("origin", {}).get("chosen_threshold", model.meta["threshold"])
    return replace(model, meta=model.meta | {"threshold": chosen})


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
        datasets, spec = list(folder.recorded().datasets), folder.command().spec
        study = STUDIES[spec.study]
        own = {"method": study.method}  # which format 1 left unsaid
        trials = {t.key: replace(t, settings=own | t.settings) for t in folder.trials()}
        return cls(folder, spec, study, datasets, trials, Journal(folder.journal_file))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """results.csv"""
        effect, name = self.study.effect, namer(self.study, self.spec)
        rows = [
            {"dataset": trial.dataset, "name": name(trial), **trial.settings, **row, "trial": key}
            for key, trial in self.trials.items()
            for row in trial_rows(trial, self.journal, effect)
        ]
        scores = ["val_f1", "f1", "pr_auc", effect.column, CHOSEN_ON, "expected_f1", "expected_fpr"]
        first = ["dataset", "name", *self.setting_keys, *_OUTCOME, *scores]
        table = pd.DataFrame(rows)
        rest = table.columns.difference([*first, "trial"], sort=False)
        table = table.reindex(columns=[*first, *rest, "trial"])
        # Whole numbers stay whole beside the blanks of settings that a control does not read.
        whole = {k for t in self.trials.values() for k, v in t.settings.items() if type(v) is int}
        return table.astype(dict.fromkeys(whole, "Int64") | dict.fromkeys(scores, float))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """summary.csv"""
        metrics, effect = self.metrics, self.study.effect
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
        return list(dict.fromkeys(key for trial in self.trials.values() for key in trial.settings))

    @property
    def metrics(self) -> list[str]:
        about = {"dataset", "name", *self.setting_keys, *_OUTCOME, "trial"}
        return [column for column in self.rows if column not in about]

    @property
    def varying(self) -> list[str]:
        """The settings that differ among the candidates."""
        keys = [key for key in varying_keys(self.study, self.spec) if key in self.setting_keys]
        # Another method has the study's own beside it, as its baseline.
        methods = {trial.settings["method"] for trial in self.trials.values()}
        return list(dict.fromkeys(["method", *keys])) if len(methods) > 1 else keys

    @property
    def compared_on(self) -> str:
        """The F1 that tells its candidates apart. A search is for use, so it takes the expected."""
        expects = self.study.search and self.rows["expected_f1"].notna().any()
        return "expected_f1" if expects else self.study.effect.metric

    @property
    def chooses_on_test(self) -> bool:
        return "paper" in self.spec.set.get("protocol", ())

    @property
    def unfinished(self) -> int:
        return sum(len(trial.seeds) for trial in self.trials.values()) - len(self.rows)

    @property
    def failures(self) -> pd.DataFrame:
        return self.rows[self.rows["status"] == "failed"]

    def name_of(self, trial: str | None) -> str:
        return (
            namer(self.study, self.spec)(self.trials[trial]) if trial in self.trials else "not run"
        )

    def rows_of(self, dataset: str) -> pd.DataFrame:
        return self.rows[self.rows["dataset"] == dataset]

    def candidates(self, dataset: str) -> list[Trial]:
        """Those that failed or are still to run, too."""
        return [t for t in self.trials.values() if (t.dataset, t.role) == (dataset, "candidate")]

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
        return origin if self.is_winners(origin, dataset) else {}

    def is_winners(self, origin: dict[str, Any], dataset: str) -> bool:
        """Whether a model of this origin is the one that the winner's best seed scored."""
        if (winner := self.winner(dataset)) is None or origin.get("trial") != winner.key:
            return False
        record = self.journal.get(winner.key, self.best_seed(winner))
        assert record is not None
        return origin.get("seed") == record.seed and same_metrics(origin["metrics"], record.metrics)

    def best_seed(self, trial: Trial) -> int:
        rows = self.rows[self.rows["trial"] == trial.key]
        return int(rows["seed"].iloc[rows[CHOSEN_ON].argmax()])

    def controls_of(self, candidate: str) -> pd.DataFrame:
        """The summary rows of the finished controls that share a trial's settings, by name."""
        trial, naming = self.trials[candidate], self.study.control_key
        if trial.settings["method"] != self.study.method and trial.baseline:
            trial = self.trials[trial.baseline]
        controls = self.finished(trial.dataset, "control")

        def shares(key: str) -> bool:
            own = self.trials[key].settings | {naming: None}
            return all(value in (None, trial.settings.get(name)) for name, value in own.items())

        shared = controls[controls["trial"].map(shares).astype(bool)]
        return shared.set_axis([self.trials[key].settings[naming] for key in shared["trial"]])

    def comparison(self, dataset: str) -> Comparison | None:
        return compare(self.rows_of(dataset), self.study.effect.column, self._baselines)

    def details(self, trial: Trial) -> list[dict[str, Any]]:
        """The trainer's details of each seed that succeeded."""
        records = (self.journal.get(trial.key, seed) for seed in trial.seeds)
        return [
            self.journal.extras(r.trial, r.seed).details for r in records if r and not r.failure
        ]

    @cached_property
    def profiles(self) -> dict[str, list[dict[str, Any]]]:
        return self.folder.profiles()

    def tests(self, dataset: str) -> list[dict[str, Any]]:
        """What the saved winner scored on each file of `--test`."""
        origin = self.saved_origin(dataset)
        found = self.folder.tests().get(dataset, {})
        own = origin and all(found.get(key) == origin[key] for key in ("trial", "seed"))
        return found["files"] if own else []

    def simulated(self, dataset: str) -> bool:
        return any(profile["simulated"] for profile in self.profiles.get(dataset, []))

    def flows_as_published(self, dataset: str, formats: list[str]) -> list[int]:
        """Each table's flows, if they are real, in these formats, and under `--preset paper`."""
        profiles = self.profiles.get(dataset, [])
        comparable = self.spec.preset == "paper" and not self.simulated(dataset)
        if comparable and [profile["format"] for profile in profiles] == formats:
            return [profile["flows"] for profile in profiles]
        return []

    def title(self, dataset: str) -> str:
        """The dataset's name, and the word that simulated data always carries."""
        unsaid = self.simulated(dataset) and "simulated" not in dataset
        return f"{dataset} (simulated)" if unsaid else dataset

    @cached_property
    def _baselines(self) -> dict[str, str | None]:
        return {key: trial.baseline for key, trial in self.trials.items()}
