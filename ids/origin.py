"""A model's `origin`: what it was trained on, how that was read, and what it scored there."""

from dataclasses import asdict
from typing import Any

from ids.flows.table import FlowTable
from ids.results import Result

Origin = dict[str, Any]

_OUTLIVES_TRAINING = ("seed", "plugins")


def origin_of(
    result: Result, dataset: str, simulated: bool, reading: dict[str, str], form: str, **sweep: Any
) -> Origin:
    """Of a trial's model. `form` is its flows' format, and `sweep` what only a sweep knows."""
    scored = {"seed": result.seed, "metrics": result.metrics, "details": result.details}
    data = {"dataset": dataset, "simulated": simulated, "format": form, "reading": reading}
    return data | sweep | scored


def origin_after(old: Origin, table: FlowTable, **step: Any) -> Origin:
    """Of one made from another on `table`. The old metrics are not its own, and are left out."""
    kept = {key: value for key, value in old.items() if key in _OUTLIVES_TRAINING}
    data = {"dataset": table.name, "simulated": table.simulated, "format": table.format}
    return data | {"reading": asdict(table.options)} | kept | step
