"""Settings of the sweep as a whole, and turning `KEY=VALUE` text into typed settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ids.errors import InputError, unknown
from ids.settings import Checked, between, one_of, setting

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
# The reading options whose one value is a set, written `a+b`.
_SETS_OF_NAMES = (
    *("benign_label", "unlabelled_label"),
    *("ignore_columns", "extra_columns", "text_columns"),
)


@dataclass(frozen=True)
class SweepOptions(Checked):
    seeds: int = setting(5, "how many seeds each configuration runs", between(1, 1000), "sweep")
    trials: int = setting(100, "a search's budget in configurations", between(1, 10**6), "sweep")
    train_minutes: float = setting(
        0.0,
        "a search's budget in training time, summed over workers; 0 is no limit",
        between(0, 10**7),
        "sweep",
    )
    search_seed: int = setting(0, "fixes a search's proposals", between(0, 2**32 - 1), "sweep")
    finalists: int = setting(
        5, "configurations that a search confirms on fresh seeds", between(1, 1000), "sweep"
    )
    parallel: int = setting(
        4, "configurations that a search tries at a time", between(1, 1000), "sweep"
    )
    device: str = setting(
        "auto",
        "`auto` takes GPUs if they work and are faster",
        one_of(("auto", "cpu", "cuda")),
        "sweep",
    )
    executor: str = setting(
        "ray",
        "`in-process` runs the trials here, one after another, without Ray",
        one_of(("ray", "in-process")),
        "sweep",
    )
    workers: int = setting(
        0, "trials at a time; 0 takes what cores and memory allow", between(0, 10**5), "sweep"
    )
    gpu_share: float = setting(
        0.0, "fraction of a GPU for each trial; 0 follows the data's size", between(0, 1), "sweep"
    )


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[str]]:
    """`["rate=10,20"]` becomes `{"rate": ["10", "20"]}`. A repeated key adds its values."""
    parsed: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        key = key.strip().replace("-", "_")
        parsed.setdefault(key, []).extend(value.strip() for value in values.split(","))
    return {
        key: ["+".join(filter(None, values))] if key in _SETS_OF_NAMES else values
        for key, values in parsed.items()
    }


def for_method(method: str, key: str) -> str:
    """`METHOD.KEY`, which sets `key` for that method alone."""
    return f"{method.replace('-', '_')}.{key}"


def plain_key(key: str) -> str:
    return key.rpartition(".")[2]


def of_method(values: Mapping[str, Any], method: str) -> dict[str, Any]:
    """Those of `values` that are for this method alone, by their plain keys."""
    return {plain_key(k): v for k, v in values.items() if k == for_method(method, plain_key(k))}


def typed(owner: Any, key: str, values: Iterable[object]) -> list[Any]:
    """The distinct `values` of one of `owner`'s settings, converted and checked."""
    declared = {field.name: field for field in fields(owner)}[key]
    kind = type(declared.default)
    converted = []
    for value in values:
        try:
            converted.append(TypeAdapter(kind).validate_strings(str(value)))
        except ValidationError:
            raise InputError(f"{key} must be {_TYPE_NAMES[kind]}, not {value!r}") from None
        declared.metadata["check"](key, converted[-1])
    converted = list(dict.fromkeys(converted))
    if not converted:
        raise InputError(f"{key} has no value")
    if len(converted) > 1 and declared.metadata["scope"] == "sweep":
        raise InputError(f"{key} holds for a whole sweep, so it takes one value, not {converted}")
    return converted


def options_from[Options](owner: type[Options], settings: Mapping[str, list[Any]]) -> Options:
    """An `owner` built from those of `settings` that it declares."""
    keys = [key for key in setting_keys(owner) if key in settings]
    return owner(**{key: typed(owner, key, settings[key])[0] for key in keys})


def refuse_unknown(settings: Iterable[str], valid: list[str]) -> None:
    for key in settings:
        if key not in valid:
            raise unknown("setting", key, [k for k in valid if ("." in k) <= ("." in key)])


def setting_keys(*owners: Any) -> list[str]:
    return [field.name for owner in owners for field in fields(owner)]
