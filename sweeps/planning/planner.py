"""Makes trials of configurations, and knows which of their seeds the journal lacks.

A plan is a generator. It yields trials, or None while it waits for results. It depends on nothing
but the spec and the journal, so running it again retraces its steps: that is how a sweep resumes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import fmean

from ids.results import CHOSEN_ON
from ids.settings import Settings
from sweeps.spec.resolve import Resolved
from sweeps.store.fingerprint import digest
from sweeps.store.journal import Journal, Record
from sweeps.store.trials import Trial

type Plan = Iterator[Trial | None]


@dataclass
class Planner:
    resolved: Resolved
    digests: dict[str, str]  # of each dataset, by name
    code: str
    journal: Journal
    crashed: set[tuple[str, int]] = field(default_factory=set)  # given up on in this run

    def trial(
        self,
        dataset: str,
        config: Settings,
        seeds: Iterable[int] | None = None,
        racing: bool = False,
    ) -> Trial:
        compared = config.role == "candidate" and not racing
        baseline = self.resolved.baseline(config)
        return Trial(
            self._key(dataset, config),
            dataset,
            config.described(),
            config.role,
            self._key(dataset, baseline) if compared else None,
            list(range(self.resolved.options.seeds) if seeds is None else seeds),
            racing,
            config,
        )

    def grid(self) -> Plan:
        for dataset in self.digests:
            yield from self.with_comparisons(dataset, self.resolved.configs())

    def with_comparisons(self, dataset: str, configs: Iterable[Settings]) -> Plan:
        """A trial for each distinct one of `configs`, after those of its baseline and controls."""
        study, seen = self.resolved.study, set()
        for config in configs:
            own = self.resolved.of_own_method(config)
            for needed in (self.resolved.baseline(config), *study.controls(own), config):
                if (key := self._key(dataset, needed)) not in seen:
                    seen.add(key)
                    yield self.trial(dataset, needed)

    def missing_seeds(self, trial: Trial) -> list[int]:
        def done(seed: int) -> bool:
            record = self.journal.get(trial.key, seed)
            return record is not None and (not record.retry or (trial.key, seed) in self.crashed)

        return [seed for seed in trial.seeds if not done(seed)]

    def wait_for(self, trials: Iterable[Trial]) -> Iterator[None]:
        for trial in trials:
            while self.missing_seeds(trial):
                yield None

    def records(self, trial: Trial) -> list[Record]:
        return [record for seed in trial.seeds if (record := self.journal.get(trial.key, seed))]

    def score(self, trial: Trial) -> float | None:
        """The mean of what winners are chosen on, unless a seed failed or is missing."""
        scores = [r.metrics[CHOSEN_ON] for r in self.records(trial) if CHOSEN_ON in r.metrics]
        return fmean(scores) if len(scores) == len(trial.seeds) else None

    def _key(self, dataset: str, config: Settings) -> str:
        return digest(self.digests[dataset], config.described(), self.code)
