"""Trials, and the jobs that a study makes of them.

A plan is a generator. It yields jobs, or None while it waits for results. It depends on nothing but
the spec and the journal, so running it again retraces its steps, and that is how a sweep resumes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ids.settings import Settings
from sweeps.fingerprint import digest
from sweeps.journal import Journal, Record

if TYPE_CHECKING:
    from sweeps.resolve import Resolved


@dataclass(frozen=True)
class Trial:
    """One configuration on one dataset, in plain values, as the sweep's folder lists it."""

    key: str
    dataset: str
    settings: dict[str, Any]  # None where the configuration does not read the setting
    role: str
    baseline: str | None  # its key; a control has none
    seeds: list[int]
    racing: bool = False  # a search is only trying it: it cannot win unless it is confirmed


@dataclass(frozen=True)
class Job:
    trial: Trial
    config: Settings


@dataclass
class Planner:
    resolved: "Resolved"
    digests: dict[str, str]  # of each dataset, by name
    code: str
    journal: Journal
    crashed: set[tuple[str, int]] = field(default_factory=set)  # given up on in this run

    def job(
        self,
        dataset: str,
        config: Settings,
        seeds: Iterable[int] | None = None,
        racing: bool = False,
    ) -> Job:
        compared = config.role == "candidate" and not racing
        baseline = self.resolved.study.method.baseline(config)
        trial = Trial(
            self._key(dataset, config),
            dataset,
            config.described(),
            config.role,
            self._key(dataset, baseline) if compared else None,
            list(range(self.resolved.options.seeds) if seeds is None else seeds),
            racing,
        )
        return Job(trial, config)

    def grid(self) -> Iterator[Job]:
        for dataset in self.digests:
            yield from self.with_comparisons(dataset, self.resolved.configs())

    def with_comparisons(self, dataset: str, configs: Iterable[Settings]) -> Iterator[Job]:
        """A job for each distinct one of `configs`, after those of its baseline and controls."""
        method, seen = self.resolved.study.method, set()
        for config in configs:
            for needed in (method.baseline(config), *method.controls(config), config):
                if (key := self._key(dataset, needed)) not in seen:
                    seen.add(key)
                    yield self.job(dataset, needed)

    def missing_seeds(self, trial: Trial) -> list[int]:
        def done(seed: int) -> bool:
            record = self.journal.get(trial.key, seed)
            return record is not None and (not record.retry or (trial.key, seed) in self.crashed)

        return [seed for seed in trial.seeds if not done(seed)]

    def wait_for(self, jobs: Iterable[Job]) -> Iterator[None]:
        for job in jobs:
            while self.missing_seeds(job.trial):
                yield None

    def records(self, trial: Trial) -> list[Record]:
        return [record for seed in trial.seeds if (record := self.journal.get(trial.key, seed))]

    def _key(self, dataset: str, config: Settings) -> str:
        return digest(self.digests[dataset], config.described(), self.code)
