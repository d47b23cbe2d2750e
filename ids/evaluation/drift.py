"""Noticing that traffic has left what a model knows, from its features and scores alone.

The share of flows that is flagged must stay near its known range. So must the features: each is
cut into a few bins. A model keeps the least and the greatest share that each bin had in its
training, validation and test flows, as whole files and as small ones. A new file has moved by the
share of its flows that would have to change bins to fit between those.
The unflagged and the flagged flows are also compared apart, or a steady flood would hide the rest.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows

GROUPS = ("all flows", "unflagged flows", "flagged flows")
MOVED = 0.2  # of the flows
ALERT_ODDS = 2  # the factor by which the odds of an alert must leave their range
_CUTS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
_MOST_FLOWS, _FEWEST_FLOWS = 20_000, 30
_SMALL_FILES = {10: 100, 30: 30, 100: 10, 300: 4, 1000: 2, 3000: 1}  # flows: how many files
_DEVIATIONS = 3  # that chance is allowed, in a file of few flows


Sample = tuple[np.ndarray, np.ndarray]  # some flows' encoded features, and which are flagged


def sampled(flows: int) -> np.ndarray:
    """The rows that stand for a file of so many flows."""
    return np.sort(np.random.default_rng(0).choice(flows, min(flows, _MOST_FLOWS), False))


@dataclass(frozen=True)
class Change:
    kind: str  # `alerts` or `feature`
    name: str
    among: str  # one of `GROUPS`
    moved: float  # the share of those flows by which it lies outside what is known
    direction: str  # `higher` or `lower`, on the whole; a category is higher when it is rarer


@dataclass(frozen=True)
class KnownTraffic:
    """Of one dataset or task."""

    alerts: np.ndarray  # the least and the greatest share that was flagged
    cuts: np.ndarray  # [features, bins − 1]; empty if only the alerts are known
    least: np.ndarray  # [groups, features, bins], as is the next
    greatest: np.ndarray

    @classmethod
    def of(
        cls,
        periods: Sequence[tuple[Flows, np.ndarray]],
        score: Callable[[Flows], Scores],
        threshold: float,
    ) -> "KnownTraffic":
        """`periods` are (flows, rows). No label is read."""
        rng = np.random.default_rng(0)
        whole = []
        small: list[tuple[np.ndarray, np.ndarray]] = []
        for flows, rows in periods:
            some = rows[sampled(len(rows))]
            whole.append((flows.features[some], score(flows).by_flow()[some]))
            small += _small_files(flows, rows, score, rng)
        # On both sides of each quantile, so that a value which many flows share has its own bin.
        known = np.concatenate([features for features, _ in whole])
        quantiles = np.quantile(known, _CUTS, axis=0, method="nearest").T
        margin = 1e-4 * (1 + np.abs(quantiles))
        cuts = np.sort(np.hstack([quantiles - margin, quantiles + margin]))
        counts = np.stack([_counts(x, scores > threshold, cuts) for x, scores in whole + small])
        sizes = counts.sum(axis=-1, keepdims=True)
        shares, enough = counts / np.maximum(sizes, 1), sizes >= _FEWEST_FLOWS
        least, greatest = (
            shares.min(0, where=enough, initial=1),
            shares.max(0, where=enough, initial=0),
        )
        alerts = sizes[:, GROUPS.index("flagged flows"), 0, 0] / sizes[:, 0, 0, 0]
        # Where no file had enough flows, the bounds are crossed: sorted, they allow anything.
        return cls(
            np.array([alerts.min(), alerts.max()]), cuts, *np.sort([least, greatest], axis=0)
        )

    def without_scores(self) -> "KnownTraffic":
        """For a model that has learned more, and so scores these flows otherwise."""
        least, greatest = np.zeros_like(self.least), np.ones_like(self.greatest)
        least[:1], greatest[:1] = self.least[:1], self.greatest[:1]
        return replace(self, alerts=np.array([0.0, 1.0]), least=least, greatest=greatest)

    def changes(self, alerts: np.ndarray, sample: Sample, names: Sequence[str]) -> list[Change]:
        """The share of `alerts` first, then what moved most. `names` are those of the features."""
        found = self._alerts(float(alerts.mean()), len(alerts))
        if not self.cuts.size:
            return found
        counts = _counts(*sample, self.cuts)
        flows = np.maximum(counts.sum(axis=-1), 1)
        shares = counts / flows[..., None]
        excess, lack = (shares - self.greatest).clip(0), (self.least - shares).clip(0)
        moved = np.maximum(excess.sum(axis=-1), lack.sum(axis=-1))
        middle = (self.least + self.greatest) / 2
        rise = (shares - middle) @ (np.arange(shares.shape[-1]) - len(_CUTS)) > 0
        noticed = moved > MOVED + _DEVIATIONS / 2 / np.sqrt(flows) + 1 / flows
        places = np.argwhere(noticed[:, : len(names)]).tolist()
        by_name: dict[str, Change] = {}
        # What holds for all flows is said of them, and not of a group.
        for group, column in sorted(places, key=lambda at: (at[0] > 0, -moved[*at])):
            name, direction = names[column], "higher" if rise[group, column] else "lower"
            change = Change("feature", name, GROUPS[group], float(moved[group, column]), direction)
            by_name.setdefault(name, change)
        return found + list(by_name.values())

    def _alerts(self, share: float, flows: int) -> list[Change]:
        """By odds, so that a rise from 60% to 100% counts, and so does a fall from 2% to none."""
        least, greatest = self.alerts.tolist()
        for direction, usual, sign in (("higher", greatest, 1), ("lower", least, -1)):
            factor = ALERT_ODDS**sign
            bound = factor * usual / (1 + (factor - 1) * usual)
            chance = _DEVIATIONS * (np.sqrt(bound * (1 - bound) / flows) + 1 / flows)
            if sign * (share - bound) > chance:
                return [Change("alerts", "share flagged", GROUPS[0], abs(share - usual), direction)]
        return []


def _small_files(
    flows: Flows, rows: np.ndarray, score: Callable[[Flows], Scores], rng: np.random.Generator
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """For each size, the features and scores of random files: a score depends on its company."""
    sizes = {size: count for size, count in _SMALL_FILES.items() if size < len(rows)}
    if not sizes:
        return []
    files = [rng.choice(rows, size, False) for size, count in sizes.items() for _ in range(count)]
    apart, ends = flows.apart(files), np.cumsum([size * count for size, count in sizes.items()])
    scores = score(apart).by_flow()
    return zip(np.split(apart.features, ends[:-1]), np.split(scores, ends[:-1]), strict=True)


def _counts(features: np.ndarray, flagged: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """[groups, features, bins]"""
    bins = cuts.shape[1] + 1
    keys = (np.searchsorted(*pair) + bins * flagged for pair in zip(cuts, features.T, strict=True))
    counts = np.stack([np.bincount(own, minlength=2 * bins).reshape(2, bins) for own in keys], 1)
    return np.concatenate([counts.sum(axis=0, keepdims=True), counts])
