"""What a user can say about a file. Light enough for the command line to import."""

import codecs
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from ids.errors import InputError
from ids.settings import Checked, one_of, setting


def _any_text(key: str, value: object) -> None:
    if not isinstance(value, str):
        raise InputError(f"{key} must be text, not {value!r}")


def _codec(key: str, value: str) -> None:
    try:
        codecs.lookup(value or "utf-8")
        "".encode(value or "utf-8")  # refuses codecs that are not for text, such as `zip`
    except LookupError:
        raise InputError(f"unknown {key} {value!r}: try utf-16 or cp1252") from None


def _decimal_mark(key: str, value: str) -> None:
    one_of(("point", "comma"))(key, value or "point")


def _duration_unit(key: str, value: str) -> None:
    one_of(("seconds", "microseconds"))(key, value or "seconds")


def listed(names: str) -> list[str]:
    """The items of `a+b`. Commas work too, but on the command line they make an axis."""
    return [name.strip() for name in re.split(r"[+,]", names) if name.strip()]


@dataclass(frozen=True)
class ReadOptions(Checked):
    source_column: str = setting("", "the column of source addresses", _any_text, "sweep")
    destination_column: str = setting("", "the column of destination addresses", _any_text, "sweep")
    label_column: str = setting("", "the column that marks attacks", _any_text, "sweep")
    benign_label: str = setting(
        "", "the labels that mean benign, as `a+b`; the others are attacks", _any_text, "sweep"
    )
    unlabelled_label: str = setting(
        "", "more labels that mean neither benign nor attack, as `a+b`", _any_text, "sweep"
    )
    class_column: str = setting("", "the column of kinds of attack", _any_text, "sweep")
    time_column: str = setting("", "the column of start times", _any_text, "sweep")
    ignore_columns: str = setting("", "columns not to read, as `a+b`", _any_text, "sweep")
    extra_columns: str = setting(
        "", "numeric columns to use as features besides the usual, as `a+b`", _any_text, "sweep"
    )
    text_columns: str = setting(
        "", "columns to use as categorical features, as `a+b`", _any_text, "sweep"
    )
    column_names: str = setting(
        "", "all the columns of a file without a header, as `a+b`", _any_text, "sweep"
    )
    duration_unit: str = setting(
        "", "`seconds` or `microseconds`, for Python's cicflowmeter", _duration_unit, "sweep"
    )
    decimal: str = setting(
        "", "the decimal mark, `point` or `comma`, if the file is ambiguous", _decimal_mark, "sweep"
    )
    encoding: str = setting("", "the file's text encoding, if it is not UTF-8", _codec, "sweep")

    @property
    def roles(self) -> dict[str, str]:
        """The columns that were named as the source, destination, label, class or time."""
        roles = {
            "source": self.source_column,
            "destination": self.destination_column,
            "label": self.label_column,
            "attack_class": self.class_column,
            "time": self.time_column,
        }
        return {role: column for role, column in roles.items() if column}

    @property
    def named_columns(self) -> list[str]:
        lists = (self.ignore_columns, self.extra_columns, self.text_columns)
        return [*self.roles.values(), *(name for names in lists for name in listed(names))]

    @property
    def given(self) -> dict[str, str]:
        """The options that are set."""
        return {key: value for key, value in asdict(self).items() if value}


@dataclass(frozen=True)
class Learnt:
    """How a model's own flows were read, so that new ones are read alike and nothing is guessed."""

    features: tuple[str, ...] = ()
    text: frozenset[str] = frozenset()  # the features that were words, and not numbers
    format: str = ""  # empty if the model does not say
    options: ReadOptions = field(default_factory=ReadOptions)

    def options_for(self, has_column: Callable[[str], bool]) -> ReadOptions:
        """The model's options, less the columns that scoring can do without and a file lacks."""
        options = self.options
        optional = ("label_column", "class_column", "time_column")
        absent = [key for key in optional if key in options.given]
        absent = [key for key in absent if not has_column(getattr(options, key))]
        if "label_column" in absent:
            absent += ["benign_label", "unlabelled_label"]
        ignored = "+".join(filter(has_column, listed(options.ignore_columns)))
        return replace(options, ignore_columns=ignored, **dict.fromkeys(absent, ""))
