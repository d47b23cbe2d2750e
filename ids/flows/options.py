"""What a user can say about a file. Light enough for the command line to import."""

import codecs
import re
from dataclasses import dataclass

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
    time_column: str = setting("", "the column of start times", _any_text, "sweep")
    ignore_columns: str = setting("", "columns not to read, as `a+b`", _any_text, "sweep")
    extra_columns: str = setting(
        "", "numeric columns to use as features besides the usual, as `a+b`", _any_text, "sweep"
    )
    text_columns: str = setting(
        "", "columns to use as categorical features, as `a+b`", _any_text, "sweep"
    )
    decimal: str = setting(
        "", "the decimal mark, `point` or `comma`, if the file is ambiguous", _decimal_mark, "sweep"
    )
    encoding: str = setting("", "the file's text encoding, if it is not UTF-8", _codec, "sweep")

    @property
    def roles(self) -> dict[str, str]:
        """The columns that were named as the source, destination, label or time."""
        roles = ("source", "destination", "label", "time")
        return {role: name for role in roles if (name := getattr(self, f"{role}_column"))}

    @property
    def named_columns(self) -> list[str]:
        lists = (self.ignore_columns, self.extra_columns, self.text_columns)
        return [*self.roles.values(), *(name for names in lists for name in listed(names))]
