"""Parts with settings of their own: the arguments of a part's constructor that have a default."""

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import Field, fields, make_dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from ids.errors import InputError
from ids.settings import Settings, any_value, setting

Part = Callable[..., Any]
_KINDS = (bool, int, float, str)


def own_settings(part: Part) -> Iterator[inspect.Parameter]:
    return (each for each in _parameters(part) if type(each.default) in _KINDS)


def arguments(part: Part, config: Settings) -> dict[str, Any]:
    """The values in `config` of the constructor's arguments that are named like a setting."""
    names = (each.name for each in _parameters(part))
    return {name: getattr(config, name) for name in names if name in vars(config)}


def extended(base: Any, parts: tuple[Part, ...]) -> type[Settings]:
    """`base` with the settings of `parts` that it lacks. `Annotated[int, check]` limits one."""
    return _extended(base, parts)


@cache
def _extended(base: Any, parts: tuple[Part, ...]) -> type[Settings]:
    taken = {declared.name: declared for declared in fields(base)}
    added: dict[str, Any] = {}
    for part in parts:
        _require_defaults(part, taken.keys())
        for own in own_settings(part):
            declared = _declared(part, own)
            if own.name in taken:
                _require_same_meaning(part, declared.default, taken[own.name])
            elif hasattr(base, own.name):
                raise InputError(f"{part.__name__} cannot have a setting named {own.name}")
            elif added.setdefault(own.name, declared).default != own.default:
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


def _parameters(part: Part) -> list[inspect.Parameter]:
    """Without the first, which is what the part works on."""
    parameters = list(inspect.signature(part, eval_str=True).parameters.values())[1:]
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _declared(part: Part, own: inspect.Parameter) -> Any:
    is_annotated = get_origin(own.annotation) is Annotated
    kind, *notes = get_args(own.annotation) if is_annotated else [own.annotation]
    default = float(own.default) if kind is float else own.default  # as in `scale: float = 1`
    return setting(default, f"of {part.__name__}", next(filter(callable, notes), any_value))


def _require_defaults(part: Part, settings: Collection[str]) -> None:
    for each in _parameters(part):
        if each.default is each.empty and each.name not in settings:
            raise InputError(
                f"{part.__name__}'s argument {each.name} is no setting: give it a default, or a "
                "setting's name such as width"
            )


def _require_same_meaning(part: Part, default: object, shared: Field[Any]) -> None:
    """A dropout named `rate` would silently get the augmentations' 30."""
    with suppress(InputError):
        if type(default) is type(shared.default):
            shared.metadata["check"](shared.name, default)
            return
    raise InputError(
        f"{part.__name__}'s argument {shared.name} would get the value of the setting "
        f"{shared.name}, which cannot be {default!r}: rename it"
    )
