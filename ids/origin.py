"""A model's `origin`: what it was trained on, how that was read, and what it scored there."""

from typing import Any

from ids.results import Result

Origin = dict[str, Any]

_OUTLIVES_TRAINING = ("seed", "reading", "plugins")


def origin_of(
    result: Result, dataset: str, simulated: bool, reading: dict[str, str], **sweep: Any
) -> Origin:
    """Of a trial's model. `sweep` is what only a sweep knows, such as its study."""
    scored = {"seed": result.seed, "metrics": result.metrics, "details": result.details}
    return {"dataset": dataset, "simulated": simulated, "reading": reading, **sweep, **scored}


def origin_after(old: Origin, dataset: str, simulated: bool, **step: Any) -> Origin:
    """Of a model made from another. The old metrics are left behind: they are not this one's."""
    kept = {key: value for key, value in old.items() if key in _OUTLIVES_TRAINING}
    return {"dataset": dataset, "simulated": simulated, **kept, **step}
