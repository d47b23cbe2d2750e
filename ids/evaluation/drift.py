"""Noticing that traffic has left what a model knows, from its features and scores alone.

The share of flows that is flagged must stay near its known range. So must the features: each is
cut into a few bins. A model keeps the least and the greatest share that each bin had in its
training, validation and test flows, as whole files and as small ones. A new file has moved by the
share of its flows that would have to change bins to fit between those.
The unflagged and the flagged flows are also compared apart, or a steady flood would hide the rest.
Real traffic comes in bursts, so the same ranges are kept for each stretch of the training flows,
from windows in which the model raises few false alarms. A file that fits one of them has not moved.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

import numpy as np

from ids.evaluation.metrics import Scores
from ids.flows.encoded import Flows

GROUPS = ("all flows", "unflagged flows", "flagged flows")
MOVED = 0.2  # of the flows
ALERT_ODDS = 2  # the factor by which the odds of an alert must leave their range
_CUTS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
_MOST_FLOWS, _FEWEST_FLOWS = 20_000, 30
_SMALL_FILES = {10: 100, 30: 30, 100: 10, 300: 4, 1000: 2, 3000: 1}  # flows: how many files
_WINDOWS = {100: 60, 300: 40, 1000: 15, 3000: 5}  # the same, of consecutive flows
_STRETCHES = 16
_FALSE_ALARMS = 0.05  # of a window's flows, above which it is not counted as known
_DEVIATIONS = 3  # that chance is allowed, in a file of few flows


Period = tuple[Flows, np.ndarray]  # a graph, and some of its rows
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
    """Of one dataset or task. The first range is that of all of it, the others of stretches."""

    alerts: np.ndarray  # [ranges, 2], the least and the greatest share that was flagged
    cuts: np.ndarray  # [features, bins − 1]; empty if only the alerts are known
    least: np.ndarray  # [ranges, groups, features, bins], as is the next
    greatest: np.ndarray

    @classmethod
    def of(
        cls,
        periods: Sequence[Period],
        in_order: Period,
        benign: np.ndarray,
        score: Callable[[Flows], Scores],
        threshold: float,
    ) -> "KnownTraffic":
        """`in_order` holds the training flows as they came, and `benign` is a mask over them."""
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
        ranges = [_ranges(np.stack([_counts(x, s > threshold, cuts) for x, s in whole + small]))]
        flows, rows = in_order
        if spans := _windows(len(rows)):
            files = [rows[start:end] for start, end in spans]
            counts, quiet = [], []
            for file, (x, scores) in zip(
                files, _parted(flows.apart(files), score, [*map(len, files)]), strict=True
            ):
                counts.append(_counts(x, scores > threshold, cuts))
                quiet.append(np.mean(benign[file] & (scores > threshold)) <= _FALSE_ALARMS)
            stretches = (own & quiet for own in _stretches(np.array(spans)))
            ranges += [_ranges(np.stack(counts)[own]) for own in stretches if own.any()]
        alerts, least, greatest = map(np.stack, zip(*ranges, strict=True))
        return cls(alerts, cuts, least, greatest)

    def without_scores(self) -> "KnownTraffic":
        """For a model that has learned more, and so scores these flows otherwise."""
        least, greatest = np.zeros_like(self.least), np.ones_like(self.greatest)
        least[:, :1], greatest[:, :1] = self.least[:, :1], self.greatest[:, :1]
        alerts = np.tile([0.0, 1.0], (len(self.alerts), 1))
        return replace(self, alerts=alerts, least=least, greatest=greatest)

    def changes(self, alerts: np.ndarray, sample: Sample, names: Sequence[str]) -> list[Change]:
        """The share of `alerts` first, then what moved most. `names` are those of the features."""
        each = [_alert_changes(float(alerts.mean()), len(alerts), *own) for own in self.alerts]
        if self.cuts.size:
            counts = _counts(*sample, self.cuts)
            for found, least, greatest in zip(each, self.least, self.greatest, strict=True):
                found += _feature_changes(counts, least, greatest, names)
        return each[0] if all(each) else []


def _ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The range of the alerts, and each bin's least and greatest share, over some files."""
    sizes = counts.sum(axis=-1, keepdims=True)
    shares, enough = counts / np.maximum(sizes, 1), sizes >= _FEWEST_FLOWS
    bounds = shares.min(0, where=enough, initial=1), shares.max(0, where=enough, initial=0)
    # Where no file had enough flows, the bounds are crossed: sorted, they allow anything.
    least, greatest = np.sort(bounds, axis=0).astype(np.float32)
    alerts = sizes[:, GROUPS.index("flagged flows"), 0, 0] / sizes[:, 0, 0, 0]
    return np.array([alerts.min(), alerts.max()]), least, greatest


def _feature_changes(
    counts: np.ndarray, least: np.ndarray, greatest: np.ndarray, names: Sequence[str]
) -> list[Change]:
    flows = np.maximum(counts.sum(axis=-1), 1)
    shares = counts / flows[..., None]
    excess, lack = (shares - greatest).clip(0), (least - shares).clip(0)
    moved = np.maximum(excess.sum(axis=-1), lack.sum(axis=-1))
    rise = (shares - (least + greatest) / 2) @ (np.arange(shares.shape[-1]) - len(_CUTS)) > 0
    noticed = moved > MOVED + _DEVIATIONS / 2 / np.sqrt(flows) + 1 / flows
    places = np.argwhere(noticed[:, : len(names)]).tolist()
    by_name: dict[str, Change] = {}
    # What holds for all flows is said of them, and not of a group.
    for group, column in sorted(places, key=lambda at: (at[0] > 0, -moved[*at])):
        name, direction = names[column], "higher" if rise[group, column] else "lower"
        change = Change("feature", name, GROUPS[group], float(moved[group, column]), direction)
        by_name.setdefault(name, change)
    return list(by_name.values())


def _alert_changes(share: float, flows: int, least: float, greatest: float) -> list[Change]:
    """By odds, so that a rise from 60% to 100% counts, and so does a fall from 2% to none."""
    for direction, usual, sign in (("higher", float(greatest), 1), ("lower", float(least), -1)):
        factor = ALERT_ODDS**sign
        bound = factor * usual / (1 + (factor - 1) * usual)
        chance = _DEVIATIONS * (np.sqrt(bound * (1 - bound) / flows) + 1 / flows)
        if sign * (share - bound) > chance:
            return [Change("alerts", "share flagged", GROUPS[0], abs(share - usual), direction)]
    return []


def _windows(flows: int) -> list[tuple[int, int]]:
    """(start, end) of runs of consecutive flows, spread evenly over so many."""
    return [
        (start, start + size)
        for size, most in _WINDOWS.items()
        if size <= flows
        for start in np.linspace(0, flows - size, min(most, ceil(flows / size)), dtype=int)
    ]


def _stretches(spans: np.ndarray) -> list[np.ndarray]:
    """For each stretch, a mask of the windows that reach into it."""
    ends = np.linspace(0, spans.max(), _STRETCHES + 1)
    return [(spans[:, 0] < end) & (spans[:, 1] > start) for start, end in pairwise(ends)]


def _small_files(
    flows: Flows, rows: np.ndarray, score: Callable[[Flows], Scores], rng: np.random.Generator
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """For each size, the features and scores of random files: a score depends on its company."""
    sizes = {size: count for size, count in _SMALL_FILES.items() if size < len(rows)}
    if not sizes:
        return []
    files = [rng.choice(rows, size, False) for size, count in sizes.items() for _ in range(count)]
    return _parted(flows.apart(files), score, [size * count for size, count in sizes.items()])


def _parted(
    flows: Flows, score: Callable[[Flows], Scores], sizes: list[int]
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    ends = np.cumsum(sizes)[:-1]
    return zip(np.split(flows.features, ends), np.split(score(flows).by_flow(), ends), strict=True)


def _counts(features: np.ndarray, flagged: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """[groups, features, bins]"""
    bins = cuts.shape[1] + 1
    keys = (np.searchsorted(*pair) + bins * flagged for pair in zip(cuts, features.T, strict=True))
    counts = np.stack([np.bincount(own, minlength=2 * bins).reshape(2, bins) for own in keys], 1)
    return np.concatenate([counts.sum(axis=0, keepdims=True), counts])
