"""Training, validation and test flows."""

from dataclasses import dataclass

import numpy as np

from ids.errors import InputError
from ids.flows.table import FlowTable
from ids.seeding import derive_seed
from ids.settings import Settings


@dataclass(frozen=True)
class Split:
    train: np.ndarray  # rows of the table, ascending
    held_out: np.ndarray  # the other rows, ascending: they share one graph
    validation: np.ndarray  # mask over `held_out`: what settings and thresholds are chosen on
    test: np.ndarray  # mask over `held_out`: what is reported


def split_flows(table: FlowTable, settings: Settings, train_share: float = 0.7) -> Split:
    """A third of the held-out flows validate; under the paper's protocol all do both jobs."""
    rng = np.random.default_rng(derive_seed("split", settings.split_seed))
    position = _POSITIONS[settings.split](table, rng)
    train, held_out = (
        np.flatnonzero(part) for part in (position < train_share, position >= train_share)
    )
    if settings.protocol == "paper":
        validation = test = np.ones(len(held_out), dtype=bool)
    else:
        validation = position[held_out] < train_share + (1 - train_share) / 3
        test = ~validation
    if not (len(train) and validation.any() and test.any()):
        raise InputError(
            f"{table.name}: split={settings.split} cannot make training, validation and test "
            f"flows of its {len(table):,} flows"
        )
    return Split(train, held_out, validation, test)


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
