"""From flow tables to a sequence of tasks, as plain arrays that every trial shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids.continual.config import ReplayConfig
from ids.dataset import Dataset
from ids.errors import InputError
from ids.flows.space import FeatureSpace
from ids.flows.split import Split, split_flows
from ids.flows.table import FlowTable
from ids.seeding import derive_seed


@dataclass(frozen=True, eq=False)
class Tasks:
    # Whole datasets, since the `influence` sampler reads each task's validation flows.
    training: tuple[Dataset, ...]
    missing_hosts: str | None  # why flows cannot be joined by address

    @property
    def space(self) -> FeatureSpace:
        return self.training[-1].training.space


def prepare(tables: Sequence[FlowTable], config: ReplayConfig, repeat: int = 0) -> Tasks:
    """Cuts, splits and encodes. Nothing that an earlier task sees is fitted on a later one."""
    tables = _named_apart(_cut(tables, config))
    splits = [split_task(table, config, repeat) for table in tables]
    if config.space == "ranked":
        space = FeatureSpace("ranked", config.top)
    else:
        with_protocol = config.space == "shared+protocol"
        space = FeatureSpace.shared(tables, splits[0].train, with_protocol, config.quantities)
    tasks, missing_hosts = [], None
    for table, split in zip(tables, splits, strict=True):
        space = space.extended(table, split.train, config.split_seed)
        tasks.append(Dataset.of(table, split, space, config))
        try:
            table.require_hosts()
        except InputError as error:
            missing_hosts = str(error)
    return Tasks(tuple(tasks), missing_hosts)


def split_task(table: FlowTable, config: ReplayConfig, repeat: int = 0) -> Split:
    split = split_flows(table, config, config.train_share, repeat)
    split.require_labelled(table)
    return split


def _cut(tables: Sequence[FlowTable], config: ReplayConfig) -> Sequence[FlowTable]:
    if config.cut == "none":
        if len(tables) < 2:
            raise InputError(
                f"replay needs at least two tasks, not {len(tables)}: give a dataset for each, "
                "or cut one with cut=time or cut=class"
            )
        return tables
    if len(tables) != 1:
        raise InputError(f"cut={config.cut} cuts one dataset into tasks, not {len(tables)}")
    (table,) = tables
    if len(table) < config.tasks:
        raise InputError(f"{table.name} has {len(table)} flows: too few for {config.tasks} tasks")
    parts = {"time": _by_time, "class": _by_class}[config.cut](table, config)
    return [replace(table.take(np.sort(rows)), name=name) for name, rows in parts]


def _by_time(table: FlowTable, config: ReplayConfig) -> list[tuple[str, np.ndarray]]:
    """Periods of equally many flows."""
    if table.time is None:
        raise InputError(f"{table.name} has no usable timestamps, which cut=time needs")
    periods = np.array_split(np.argsort(table.time, kind="stable"), config.tasks)
    return [(f"period {number}", rows) for number, rows in enumerate(periods, 1)]


def _by_class(table: FlowTable, config: ReplayConfig) -> list[tuple[str, np.ndarray]]:
    """Attack classes are dealt out, commonest first. The others are shared out by chance."""
    labels = table.require_labels()
    counts = np.bincount(labels.classes.codes[labels.attack])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(commonest) < config.tasks:
        raise InputError(
            f"cut=class cannot make {config.tasks} tasks of the {len(commonest)} attack "
            f"classes in {table.name}"
        )
    rng = np.random.default_rng(derive_seed("cut", config.split_seed))
    benign = np.array_split(rng.permutation(np.flatnonzero(~labels.attack)), config.tasks)
    parts = []
    for index, benign_rows in enumerate(benign):
        dealt = commonest[index :: config.tasks]
        attack_rows = np.flatnonzero(labels.attack & np.isin(labels.classes.codes, dealt))
        name = " + ".join(map(str, labels.classes.categories[dealt]))
        parts.append((name, np.append(benign_rows, attack_rows)))
    return parts


def _named_apart(tables: Sequence[FlowTable]) -> list[FlowTable]:
    names = [table.name for table in tables]
    return [
        replace(table, name=f"{table.name} ({number})") if names.count(table.name) > 1 else table
        for number, table in enumerate(tables, 1)
    ]
