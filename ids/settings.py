"""Frozen trainer configurations. Each setting declares its default, meaning and range once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Literal

from ids.errors import InputError, UnknownPart, unknown
from ids.registry import Registry

Check = Callable[[str, Any], object]
# `trial`: only the trainer reads it. `data`: it also changes the prepared data.
# `sweep`: it decides which flows are tested on, so one sweep cannot have two values of it.
Scope = Literal["trial", "data", "sweep"]
TRAIN_SHARE = 0.7
LEFT_OUT = 2  # groups of attack classes, where supervised methods are judged


def setting(default: Any, meaning: str, check: Check, scope: Scope = "trial") -> Any:
    return field(default=default, metadata={"meaning": meaning, "check": check, "scope": scope})


def redeclared(owner: Any, key: str, default: Any) -> Any:
    """One of `owner`'s settings, with another default."""
    return field(default=default, metadata={own.name: own for own in fields(owner)}[key].metadata)


def method_name(name: str) -> Any:
    return setting(name, "the method's registered name", any_value, "data")


def any_value(key: str, value: object) -> None:
    pass


def one_of(choices: Collection[str]) -> Check:
    def check(key: str, value: str) -> None:
        if value not in choices:
            raise (UnknownPart.of if isinstance(choices, Registry) else unknown)(
                key, value, choices
            )

    return check


def between(low: float, high: float, *, above_low: bool = False) -> Check:
    def check(key: str, value: float) -> None:
        if not low <= value <= high or (above_low and value == low):
            start = f"above {low:,} and at most" if above_low else f"between {low:,} and"
            raise InputError(f"{key} must be {start} {high:,}, not {value!r}")

    return check


def _is_left_out(key: str, groups: int) -> None:
    if groups:
        between(2, 10)(f"{key}, unless it is 0,", groups)


def unchecked[Config](kind: type[Config], values: Mapping[str, Any]) -> Config:
    """A stored configuration: reading it needs no plug-in that only training called."""
    config = object.__new__(kind)
    vars(config).update({f.name: values.get(f.name, f.default) for f in fields(kind)})  # type: ignore[arg-type]
    return config


@dataclass(frozen=True)
class Checked:
    """A dataclass of `setting`s, which cannot be built with a value out of range."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            declared.metadata["check"](declared.name, getattr(self, declared.name))


@dataclass(frozen=True)
class Settings(Checked):
    """What the configurations of all methods have in common."""

    in_sequence: ClassVar[bool] = False  # whether the DATA are tasks, or a dataset each

    method: str = method_name("")
    protocol: str = setting(
        "default",
        "`default` chooses on validation flows; `paper` chooses on the test flows, as published",
        one_of(("default", "paper")),
        "sweep",
    )
    split: str = setting(
        "auto",
        "which flows are held out: the latest in `time`, a `random` share, or unseen `host`s; "
        "`auto` goes by time where flows have times",
        one_of(("auto", "time", "random", "host")),
        "sweep",
    )
    split_seed: int = setting(0, "fixes the sample and the split", between(0, 2**32 - 1), "sweep")
    splits: int = setting(
        1, "how many splits or periods; each has a seed of its own", between(1, 20), "sweep"
    )
    max_fpr: float = setting(
        1.0, "the highest false-positive rate in any validation condition", between(0, 1), "sweep"
    )
    left_out: int = setting(
        0,
        "into how many groups the attack classes are dealt; each is left out of one more training, "
        "for the condition `new attack classes`",
        _is_left_out,
        "sweep",
    )
    quantities: str = setting(
        "", "shared quantities to learn instead of the columns, as `a+b`", any_value, "sweep"
    )
    sample: float = setting(1.0, "fraction of the flows", between(0, 1, above_low=True), "sweep")

    @classmethod
    def with_parts(cls, given: Mapping[str, Sequence[Any]]) -> "type[Settings]":
        """These settings, and those of the parts that the `given` values name."""
        return cls

    @property
    def learns_attacks(self) -> bool:
        """Whether training may read which flows are attacks. If not, it knows no class."""
        return True

    @property
    def labels_used(self) -> str:
        """In training, as a table of methods says it."""
        return "benign and attack" if self.learns_attacks else "benign"

    @property
    def names_classes(self) -> bool:
        """Whether its scorer has `attack_classes`."""
        return False

    @property
    def uses_graph(self) -> bool:
        """Whether a flow's score may depend on the other flows of its hosts."""
        return True

    @property
    def train_share(self) -> float:
        return TRAIN_SHARE

    @property
    def as_published(self) -> bool:
        """Whether it is fitted and chosen for the plain held-out flows, as in the papers."""
        return (self.protocol == "paper" or self.split == "random") and self.max_fpr == 1

    @property
    def role(self) -> str:
        """`candidate`, or `control` for a configuration that is run for comparison only."""
        return "candidate"

    def unused(self) -> Collection[str]:
        """The settings that this configuration never reads, such as a control's augmentations."""
        return ()

    def described(self) -> dict[str, Any]:
        """Every setting, with None for the unused. Equal descriptions give equal results."""
        unset = (key for key in ("left_out", "quantities") if not getattr(self, key))
        unused = [*self.unused(), *unset]
        return {key: None if key in unused else value for key, value in asdict(self).items()}

    def data_settings(self) -> dict[str, Any]:
        """The settings that preparing the data depends on."""
        return {
            declared.name: getattr(self, declared.name)
            for declared in fields(self)
            if declared.metadata["scope"] != "trial"
        }
