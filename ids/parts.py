"""Parts with settings of their own: the arguments of a part's constructor that have a default."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, make_dataclass
from functools import cache
from typing import Any, get_args

from ids.errors import InputError
from ids.settings import Settings, any_value, setting

Part = Callable[..., Any]


def own_settings(part: Part) -> Iterator[inspect.Parameter]:
    parameters = inspect.signature(part, eval_str=True).parameters.values()
    return (each for each in parameters if type(each.default) in (bool, int, float, str))


def arguments(part: Part, config: Settings) -> dict[str, Any]:
    """The values in `config` of the constructor's arguments that are named like a setting."""
    names = list(inspect.signature(part).parameters)[1:]  # the first is what the part works on
    return {name: getattr(config, name) for name in names if name in vars(config)}


def extended(base: Any, parts: tuple[Part, ...]) -> type[Settings]:
    """`base` with the settings of `parts` that it lacks. `Annotated[int, check]` limits one."""
    return _extended(base, parts)


@cache
def _extended(base: Any, parts: tuple[Part, ...]) -> type[Settings]:
    taken = {declared.name for declared in fields(base)}
    added: dict[str, Any] = {}
    for part in parts:
        for own in (own for own in own_settings(part) if own.name not in taken):
            if hasattr(base, own.name):
                raise InputError(f"{part.__name__} cannot have a setting named {own.name}")
            check = next(filter(callable, get_args(own.annotation)[1:]), any_value)
            declared = setting(own.default, f"of {part.__name__}", check)
            if added.setdefault(own.name, declared).default != own.default:
                raise InputError(
                    f"two parts have different defaults for the setting {own.name}: rename one"
                )
    if not added:
        return base

    def reduce(config: Settings) -> tuple[Any, ...]:
        return _rebuilt, (base, parts, vars(config))

    new = [(name, type(declared.default), declared) for name, declared in added.items()]
    namespace = {"__reduce__": reduce}  # pickle cannot find this class by its name
    return make_dataclass(base.__name__, new, bases=(base,), namespace=namespace, frozen=True)


def _rebuilt(base: Any, parts: tuple[Part, ...], values: dict[str, Any]) -> Settings:
    return extended(base, parts)(**values)
