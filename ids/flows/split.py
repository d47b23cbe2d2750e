"""Training, validation and test flows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ids.errors import InputError
from ids.flows.table import FlowTable, Labels
from ids.seeding import derive_seed
from ids.settings import TRAIN_SHARE, Settings

_MOST_SOONER = 0.2  # of the flows


@dataclass(frozen=True)
class Split:
    train: np.ndarray  # rows of the table, ascending
    held_out: np.ndarray  # the other rows, ascending: they share one graph
    validation: np.ndarray  # mask over `held_out`: what settings and thresholds are chosen on
    test: np.ndarray  # mask over `held_out`: what is reported
    made_by: str  # `random`, `host`, `time` or `time within classes`

    def require_labelled(self, table: FlowTable) -> None:
        known = table.require_labels().known
        parts = (self.train, self.held_out[self.validation], self.held_out[self.test])
        if not all(known[rows].any() for rows in parts):
            raise InputError(
                f"{table.name} has {known.sum():,} labelled flows: "
                "too few to train, validate and test"
            )


def split_kind(table: FlowTable, settings: Settings) -> str:
    if settings.split != "auto":
        return settings.split
    timed = table.time is not None and np.ptp(table.time) > 0
    return "time" if timed and settings.protocol != "paper" else "random"


def split_flows(
    table: FlowTable,
    settings: Settings,
    train_share: float = TRAIN_SHARE,
    repeat: int = 0,
    within_classes: bool = False,
) -> Split:
    """A third of the held-out flows validate; under the paper's protocol all do both jobs.

    Of several splits, `repeat` names one. They deal the same test flows out among them, so that no
    flow that is tested in one is trained or chosen on in another.
    """
    kind, leaks = split_kind(table, settings), settings.protocol == "paper"
    own_draw = [repeat] if leaks and repeat else []
    rng = np.random.default_rng(derive_seed("split", settings.split_seed, *own_draw))
    position = _POSITIONS[kind](table, rng)
    splits, repeat = (1, 0) if leaks else (settings.splits, repeat)
    validated = (1 - train_share) / 3
    test_start = train_share + validated
    test_cuts = np.linspace(test_start, 1, splits + 1)
    # Periods must stay in order, so the earlier ones end their training and validation sooner.
    sooner = np.linspace(0, _MOST_SOONER, splits)[::-1] if kind == "time" else np.zeros(splits)
    periods = [(train_share - s, test_start - s) for s in sooner] + list(pairwise(test_cuts))
    made_by = kind
    if kind == "time" and (
        within_classes or _lacks_a_label(table.require_labels(), position, periods)
    ):
        position, made_by = _by_time_within_classes(table), "time within classes"
    if kind != "time" and repeat:
        turned = (position + test_start * repeat / splits) % test_start
        position = np.where(position < test_start, turned, position)
    train_end, validation_end = periods[repeat]
    validation = (position >= train_end) & (position < validation_end)
    test = (position >= test_cuts[repeat]) & (position < test_cuts[repeat + 1])
    train, held_out = np.flatnonzero(position < train_end), np.flatnonzero(validation | test)
    if leaks:
        validation = test = validation | test
    validation, test = validation[held_out], test[held_out]
    if not (len(train) and validation.any() and test.any()):
        raise InputError(
            f"{table.name}: split={kind} cannot make training, validation and test "
            f"flows of its {len(table):,} flows"
        )
    return Split(train, held_out, validation, test, made_by)


def _lacks_a_label(
    labels: Labels, position: np.ndarray, periods: list[tuple[float, float]]
) -> bool:
    """Whether training, or one of the periods, has under a third of its due of either label."""
    return any(
        np.count_nonzero((own >= start) & (own < end)) < (end - start) * len(own) / 3
        for own in (position[labels.attack], position[labels.benign])
        for start, end in [(0, periods[0][0]), *periods]
    )


# Each rule places every flow in [0, 1); the split cuts that line in three.


def _by_chance(table: FlowTable, rng: np.random.Generator) -> np.ndarray:
    codes = table.require_labels().classes.codes
    position = np.empty(len(table))
    for code in np.flatnonzero(np.bincount(codes)):
        rows = np.flatnonzero(codes == code)
        position[rows] = (rng.permutation(len(rows)) + rng.random()) / len(rows)
    return position


def _by_time(table: FlowTable, rng: np.random.Generator) -> np.ndarray:
    if table.time is None:
        raise InputError(f"{table.name} has no usable timestamps, which split=time needs")
    position = np.empty(len(table))
    position[np.argsort(table.time, kind="stable")] = np.arange(len(table)) / len(table)
    return position


def _by_time_within_classes(table: FlowTable) -> np.ndarray:
    """Each class gives its own latest flows, so no period is without it."""
    assert table.time is not None
    order = np.argsort(table.time, kind="stable")
    codes = table.require_labels().classes.codes[order]
    position = np.empty(len(table))
    for code in np.flatnonzero(np.bincount(codes)):
        rows = order[codes == code]
        position[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return position


def _by_host(table: FlowTable, rng: np.random.Generator) -> np.ndarray:
    """Whole source hosts. Attackers are few, so they are dealt out apart from the others."""
    source = table.require_hosts().source
    attackers = np.unique(source[table.require_labels().attack])
    position = np.zeros(source.max() + 1)
    for hosts in (attackers, np.setdiff1d(source, attackers)):
        # From three hosts on, the last two land in the validation and the test flows.
        spread = np.arange(len(hosts)) / max(len(hosts), 1)
        if 3 <= len(hosts) < 10:
            spread = np.append(np.zeros(len(hosts) - 2), (0.75, 0.9))
        position[rng.permutation(hosts)] = spread
    return position[source]


_POSITIONS = {"random": _by_chance, "time": _by_time, "host": _by_host}
