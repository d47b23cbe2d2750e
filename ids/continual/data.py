"""From flow tables to a sequence of tasks, as plain arrays that every trial shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids.continual.config import ReplayConfig
from ids.continual.nodes import Nodes
from ids.continual.space import FeatureSpace
from ids.errors import InputError
from ids.flows.split import Split, split_flows
from ids.flows.table import FlowTable
from ids.seeding import derive_seed


@dataclass(frozen=True)
class Task:
    """Training and held-out flows form separate graphs."""

    name: str
    train: Nodes
    train_attack: np.ndarray  # [train], bool
    held_out: Nodes
    attack: np.ndarray  # [held out], bool, as are the next two
    validation: np.ndarray
    test: np.ndarray
    classes: np.ndarray  # [held out], into `class_names`
    class_names: tuple[str, ...]

    @classmethod
    def of(cls, table: FlowTable, split: Split, space: FeatureSpace) -> "Task":
        train, held_out = table.take(split.train), table.take(split.held_out)
        labels = held_out.require_labels()
        return cls(
            table.name,
            Nodes.of(train, space.transform(train)),
            train.require_labels().attack,
            Nodes.of(held_out, space.transform(held_out)),
            labels.attack,
            split.validation,
            split.test,
            np.asarray(labels.classes.codes),
            tuple(map(str, labels.classes.categories)),
        )


@dataclass(frozen=True, eq=False)  # compared by identity, which keys the first task's cache
class Tasks:
    tasks: tuple[Task, ...]
    space: FeatureSpace
    missing_hosts: str | None  # why flows cannot be joined by address

    def check(self, config: ReplayConfig) -> None:
        """Refuses a trial that these data cannot run."""
        if self.missing_hosts and config.edges != "none":
            raise InputError(f"{self.missing_hosts} (edges=none does without addresses)")

    def seeds_at_once(self, config: ReplayConfig) -> int:
        """Each seed has its own buffer, and so its own graph."""
        return 1

    def trial_bytes(self, config: ReplayConfig) -> int:
        """Rough peak memory of one trial, beyond the data themselves."""
        sizes = [len(task.train) for task in self.tasks]
        trained = sum(sizes) if config.strategy == "joint" else max(sizes)
        held_out = sum(len(task.held_out) for task in self.tasks)
        inputs = 2 * self.space.width + 8
        # Under the last two rules a group may be a single flow, so the GCN is as large as the rest.
        layers = 6 if config.edges in ("source", "destination") else 10
        return 4 * (trained * (3 * inputs + layers * config.width) + held_out * inputs)


def prepare(tables: Sequence[FlowTable], config: ReplayConfig) -> Tasks:
    """Cuts, splits and encodes. Nothing that an earlier task sees is fitted on a later one."""
    tables = _named_apart(_cut(tables, config))
    splits = [split_task(table, config) for table in tables]
    if config.space == "ranked":
        space = FeatureSpace("ranked", config.top)
    else:
        space = FeatureSpace.shared(tables, splits[0].train, config.space == "shared+protocol")
    tasks, missing_hosts = [], None
    for table, split in zip(tables, splits, strict=True):
        space = space.extended(table, split.train, config.split_seed)
        tasks.append(Task.of(table, split, space))
        try:
            table.require_hosts()
        except InputError as error:
            missing_hosts = str(error)
    return Tasks(tuple(tasks), space, missing_hosts)


def split_task(table: FlowTable, config: ReplayConfig) -> Split:
    table.require_labels()
    return split_flows(table, config, 0.8 if config.protocol == "paper" else 0.7)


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
    """Attack classes are dealt out, commonest first. Benign flows are shared out by chance."""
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
