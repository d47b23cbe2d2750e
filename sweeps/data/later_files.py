"""`--test FILE`: labelled flows that the winner is reported on, and that nothing is chosen on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ids.errors import InputError, UnknownColumn
from ids.evaluation.metrics import Scores, intervals
from ids.flows.formats import OTHER
from ids.flows.options import ReadOptions
from ids.flows.shared import shared_table
from ids.flows.space import FeatureSpace
from ids.flows.table import FlowTable
from ids.scorer import Trained
from sweeps.console import say
from sweeps.data.reading import read


def read_test_files(locations: Sequence[str], options: ReadOptions) -> list[FlowTable]:
    """Before the sweep, so that a bad one does not wait for its end."""
    tables = [_read(location, options) for location in locations]
    for table in tables:
        if table.labels is None or not table.labels.known.any():
            raise InputError(f"--test {table.name} has no labels: `sweeps score` takes such flows")
    return tables


def _read(location: str, options: ReadOptions) -> FlowTable:
    """DATA's options may be about another format than this file's."""
    try:
        return read(location, options)
    except UnknownColumn as error:
        table = read(location, ReadOptions(encoding=options.encoding))
        if table.format == OTHER.name:
            raise
        say(f"Reading --test {table.name} as {table.format}, without DATA's options ({error})")
        return table


def quantities_needed(tests: Sequence[FlowTable], space: FeatureSpace, formats: set[str]) -> str:
    """The shared quantities to learn, if a model of `space` could not read all the `tests`."""
    if all(_can_read(space, formats, table) for table in tests):
        return ""
    first, *others = (shared_table(table).features for table in tests)
    return "+".join(name for name in first if all(name in other for other in others))


def _can_read(space: FeatureSpace, formats: set[str], table: FlowTable) -> bool:
    try:
        space.transform(table.take(np.arange(1)))
    except InputError:
        return False
    return space.kind == "quantities" or table.format in formats


def tested(model: Trained, table: FlowTable) -> dict[str, Any]:
    """JSON: the metrics that its labels allow, with their intervals."""
    labels, flows = table.require_labels(), model.encode(table)
    scores = model.scorer.scores(flows).by_flow()
    (ranking,) = Scores.tallied(scores).rankings(labels)
    # Without addresses there is one placeholder pair, and flows are all that can be redrawn.
    pairs = flows.flow_pair if table.hosts else np.arange(len(table))
    return {
        "name": table.name,
        "flows": len(table),
        "metrics": {k: v for k, v in ranking.metrics(model.threshold).items() if not np.isnan(v)},
        "intervals": intervals(scores > model.threshold, labels, pairs),
    }
