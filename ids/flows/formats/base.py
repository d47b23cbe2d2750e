"""What a file format declares."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

# Why a column is not a feature.
ADDRESS = "an address"
PORT = "a port"
TIMESTAMP = "a timestamp"
IDENTIFIER = "an identifier"
RESTATES_LABEL = "restates the label"
REPEAT = "repeats another column"

Sum = dict[str, float]  # feature: its factor


def column_key(name: str) -> str:
    """A column's name without the case, spaces and punctuation that differ between copies."""
    return re.sub(r"[\W_]", "", name.casefold())


def spelling_keys(spellings: str) -> list[str]:
    return [column_key(spelling) for spelling in spellings.split("|") if spelling]


@dataclass(frozen=True)
class Format:
    """A column is given as `name|other spelling|…`. Features take their first spelling."""

    name: str
    source: str = ""
    destination: str = ""
    label: str = "label"
    attack_class: str = ""
    time: str = ""
    features: tuple[str, ...] = ()  # in the order of the table, whatever the file's
    words: tuple[str, ...] = ()  # the features that are text
    codes: tuple[str, ...] = ()  # the numeric features that name things
    case_sensitive: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # column: why
    # Which download has the addresses.
    address_hint: str = "name them with --set source_column=NAME --set destination_column=NAME"
    headerless: tuple[str, ...] = ()  # the columns of files that come without a header
    omitted_when_unset: tuple[str, ...] = ()  # fields that a JSON record may lack

    time_unit: float | None = 1.0  # seconds in a numeric timestamp; None if all are dates
    day_first: bool = False
    office_hours_years: tuple[int, ...] = ()  # daytime captures on a 12-hour clock with no AM or PM
    label_names: dict[str, str] = field(default_factory=dict)  # pattern: the class that it means
    blank_class_is_benign: bool = False

    protocol: str = "protocol"
    shared: dict[str, Sum] = field(default_factory=dict)
    bytes_count: Literal["payload", "ip", "frame"] = "ip"
    duration_wraps_at: float | None = None  # seconds

    @cached_property
    def feature_names(self) -> dict[str, str]:
        """Each feature's name, by the key of each of its spellings."""
        return {key: name.split("|")[0] for name in self.features for key in spelling_keys(name)}

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each known column that is not a feature is none, by its key."""
        roles = {self.source: ADDRESS, self.destination: ADDRESS, self.time: TIMESTAMP}
        roles |= {self.label: RESTATES_LABEL, self.attack_class: RESTATES_LABEL}
        columns = roles | {"Dataset": RESTATES_LABEL} | self.left_out
        return {key: why for name, why in columns.items() for key in spelling_keys(name)}
