"""Held-out flows, re-mixed into the files that a detector will meet in use.

A host's mean features are a fingerprint of one mix of traffic. A detector that recognises it does
well on plain held-out flows, and fails as soon as the mix moves. Conditions move it on purpose.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from ids.evaluation.kinds import kinds_of
from ids.evaluation.metrics import Scores, macro_f1
from ids.flows.encoded import Flows
from ids.flows.table import Labels

NEW_CLASSES = "new attack classes"
WINDOW_FLOWS = 100
_MOST_FLOWS = 6000  # of a condition, which bounds its cost; the first takes all
_FEWEST_FLOWS = 20  # below which one flow would move a rate by several points
_THINNING, _THINNED_FILES = 10, 3
_KINDS, _MIXES, _MIX_DEVIATION = 8, 3, 1.5

Files = list[np.ndarray]  # the rows of each
Score = Callable[[Flows], Scores]


@dataclass(frozen=True, eq=False)
class Conditions:
    """All their files side by side. They share no host, so one call scores each as if alone."""

    names: tuple[str, ...]
    flows: Flows
    # [flows]: 2 · its condition, plus 1 for an attack; beyond all those if it has no label
    tally: np.ndarray
    # For each group of attack classes, a file for the model that was trained without it. Their
    # flows come last in `tally`.
    new_classes: tuple[Flows, ...] = ()

    @classmethod
    def of(
        cls,
        flows: Flows,
        labels: Labels,
        in_order: np.ndarray,
        of_new_host: np.ndarray,
        rng: np.random.Generator,
    ) -> "Conditions":
        """Made of the rows `in_order` (of time, if known) alone. No other label is read."""
        made = dict(_files(flows.features, labels, in_order, of_new_host, rng))
        known = labels.known
        names: list[str] = []
        files: Files = []
        tallies = []
        for name, own in made.items():
            rows = np.concatenate(own)
            if known[rows].any():
                tally = labels.attack[rows] + 2 * len(names)
                tallies.append(np.where(known[rows], tally, 2 * len(made)))
                names.append(name)
                files += own
        tally = np.minimum(np.concatenate(tallies), 2 * len(names)).astype(np.int8)
        return cls(tuple(names), flows.apart(files), tally)

    def with_new_classes(
        self,
        flows: Flows,
        labels: Labels,
        rows: np.ndarray,
        groups: list[np.ndarray],
        rng: np.random.Generator,
    ) -> "Conditions":
        """One more condition: of the flows at `rows`, the only attacks are one mask of `groups`."""
        order, by_label = rng.permutation(rows), [labels.attack, labels.benign]
        files = [
            _with_both_labels(
                order[(own | ~labels.attack)[order]], _MOST_FLOWS // len(groups), by_label
            )
            for own in groups
        ]
        new, place = np.concatenate(files), 2 * len(self.names)
        old_tally = np.where(self.tally < place, self.tally, place + 2)
        new_tally = np.where(labels.known[new], place + labels.attack[new], place + 2)
        tally = np.concatenate([old_tally, new_tally]).astype(np.int8)
        each = tuple(flows.apart([file]) for file in files)
        return Conditions((*self.names, NEW_CLASSES), self.flows, tally, each)

    def scores(self, score: Score, unaware: Sequence[Score] = ()) -> Scores:
        """Of all the files. `unaware` are the models for `new_classes`, unless `score` is one."""
        models = unaware or [score] * len(self.new_classes)
        more = (own(flows) for own, flows in zip(models, self.new_classes, strict=True))
        return score(self.flows).beside(*more)

    def outcomes(self, scores: Scores, variant: int, thresholds: np.ndarray) -> "Outcomes":
        """At each of the ascending `thresholds`."""
        passed = np.searchsorted(thresholds, scores.values[variant])
        passed = passed if scores.of_flow is None else passed[scores.of_flow]
        size = len(thresholds) + 1
        tallies = 2 * len(self.names)
        counts = np.bincount(self.tally.astype(int) * size + passed, None, (tallies + 1) * size)
        unflagged = counts.reshape(-1, size)[:tallies].cumsum(axis=1)
        flagged = unflagged[:, -1:] - unflagged[:, :-1]
        return Outcomes(flagged[1::2], flagged[::2], unflagged[1::2, :-1], unflagged[::2, :-1])

    def cuts(self, scores: Scores, variant: int) -> np.ndarray:
        """The thresholds that can be best, ascending. The last flags nothing.

        Each lies midway between a benign flow and an attack just above it.
        """
        counted = self.tally < 2 * len(self.names)
        attack = counted & (self.tally % 2 == 1)
        attacks, benign = (
            np.unique(scores.values[variant][scores.counts(mask) > 0]).astype(np.float64)
            for mask in (attack, counted & ~attack)
        )
        attacks_above = attacks[attacks > benign[0]] if len(benign) else attacks[:0]
        below, first = np.unique(np.searchsorted(benign, attacks_above) - 1, return_index=True)
        highest = np.concatenate([attacks[-1:], benign[-1:]]).max()
        return np.append((benign[below] + attacks_above[first]) / 2, highest)

    def lowest_threshold(self, scores: Scores, variant: int, max_fpr: float) -> float:
        """The lowest cut that flags at most `max_fpr` of each condition's benign flows."""
        if max_fpr >= 1:
            return -np.inf
        by_flow = scores.by_flow(variant).astype(np.float64)
        each = (by_flow[self.tally == 2 * place] for place in range(len(self.names)))
        passed = [np.sort(own)[-1 - int(max_fpr * len(own))] for own in each if len(own)]
        highest = max(passed, default=-np.inf)
        above = by_flow[by_flow > highest]
        return float((highest + above.min()) / 2 if len(above) else highest)

    def measured(self, scores: Scores, threshold: float) -> dict[str, dict[str, float]]:
        """Each condition's F1, recall and false-positive rate, as far as its labels allow."""
        outcomes = self.outcomes(scores, 0, np.array([threshold]))
        rates = {name: getattr(outcomes, name)[:, 0].tolist() for name in ("f1", "recall", "fpr")}
        return {
            name: {metric: own[place] for metric, own in rates.items() if not np.isnan(own[place])}
            for place, name in enumerate(self.names)
        }


@dataclass(frozen=True)
class Outcomes:
    """Each is [conditions, thresholds]. A rate is NaN where its label is absent."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        return macro_f1(self.tp, self.fp, self.fn, self.tn)

    @property
    def recall(self) -> np.ndarray:
        return _rate(self.tp, self.fn)

    @property
    def fpr(self) -> np.ndarray:
        return _rate(self.fp, self.tn)


def _rate(part: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.divide(part, part + rest, out=np.full(part.shape, np.nan), where=part + rest > 0)


def _files(
    features: np.ndarray,
    labels: Labels,
    rows: np.ndarray,
    of_new_host: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[tuple[str, Files]]:
    def some(rows: np.ndarray, most: int = _MOST_FLOWS) -> np.ndarray:
        return rng.permutation(rows)[:most]

    attack, by_label = labels.attack, [labels.attack, labels.benign]
    attacks, others = rows[attack[rows]], rows[~attack[rows]]
    yield "as held out", [rows]
    yield "benign flows alone", [some(rows[labels.benign[rows]])]
    for name, kept, thinned in (("more", attacks, others), ("fewer", others, attacks)):
        # Several files with different flows, or the thinned label would be too rare to measure.
        share = min(1, _MOST_FLOWS / _THINNED_FILES / (len(kept) + len(thinned) / _THINNING))
        parts = np.array_split(rng.permutation(thinned), _THINNING)[:_THINNED_FILES]
        if len(kept) and len(thinned):
            yield (
                f"far {name} attacks",
                [
                    np.concatenate([some(each, ceil(share * len(each))) for each in (kept, part)])
                    for part in parts
                ],
            )
    sample = _with_both_labels(rng.permutation(rows), _MOST_FLOWS, by_label)
    yield from _mixes(features, [sample[attack[sample]], sample[~attack[sample]]], rng)
    windows = np.array_split(rows, ceil(len(rows) / WINDOW_FLOWS))
    holds = [np.array([own[window].any() for window in windows]) for own in by_label]
    chosen = _with_both_labels(rng.permutation(len(windows)), _MOST_FLOWS // WINDOW_FLOWS, holds)
    yield "short windows", [windows[index] for index in chosen]
    new = rows[of_new_host[rows]]
    if np.count_nonzero(~attack[new]) >= _FEWEST_FLOWS:
        yield "new hosts", [some(new)]
    else:
        # No model knows an address, so a host is new if its mix of traffic is. Keeping real ones
        # out of training instead would cost the saved model what it should know of them.
        kind = kinds_of(features[sample], _KINDS, rng)
        yield "new hosts", [sample[kind == each] for each in np.unique(kind)]


def _with_both_labels(order: np.ndarray, most: int, holds: list[np.ndarray]) -> np.ndarray:
    """The first `most`. Without its rare label, a condition would flatter any model."""
    lacking = [order[own[order]][:1] for own in holds if not own[order[:most]].any()]
    return np.concatenate([order[:most], *lacking])


def _mixes(
    features: np.ndarray, by_label: list[np.ndarray], rng: np.random.Generator
) -> Iterator[tuple[str, Files]]:
    """Some kinds of traffic become commoner and others rarer, within each label."""
    kinds = [(rows, kinds_of(features[rows], _KINDS, rng)) for rows in by_label if len(rows)]
    for mix in range(1, _MIXES + 1):
        drawn = []
        for rows, kind in kinds:
            weights = rng.lognormal(0, _MIX_DEVIATION, _KINDS)[kind]
            drawn.append(rng.choice(rows, ceil(len(rows) / 2), p=weights / weights.sum()))
        yield f"other mix {mix}", [np.concatenate(drawn)]
