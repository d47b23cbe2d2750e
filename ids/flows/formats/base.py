"""What a file format declares."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

# Why a column is not a feature.
ADDRESS = "an address"
PORT = "a port"
TIMESTAMP = "a timestamp"
IDENTIFIER = "an identifier"
RESTATES_LABEL = "restates the label"
REPEAT = "repeats another column"
EXPORTER = "describes the exporter"

Sum = dict[str, float]  # feature: its factor


@lru_cache(maxsize=1 << 14)
def column_key(name: str) -> str:
    """A column's name without the case, spaces and punctuation that differ between copies."""
    return re.sub(r"[\W_]", "", name.casefold())


def spelling_keys(spellings: str) -> list[str]:
    return [column_key(spelling) for spelling in spellings.split("|") if spelling]


@dataclass(frozen=True)
class Format:
    """A column is given as `name|other spelling|…`. Features take their first spelling."""

    name: str
    signature: str = ""  # a column that tells the format from a table with the same common names
    source: str = ""
    destination: str = ""
    label: str = "label"
    attack_class: str = ""
    time: str = ""
    end: str = ""  # less `time`, it gives the duration where no column does
    source_port: str = ""
    destination_port: str = ""
    flow_id: str = ""
    features: tuple[str, ...] = ()  # in the order of the table, whatever the file's
    words: tuple[str, ...] = ()  # the features that are text
    codes: tuple[str, ...] = ()  # the numeric features that name things
    case_sensitive: tuple[str, ...] = ()
    value_names: dict[str, dict[str, str]] = field(default_factory=dict)  # word: {spelling: value}
    scaled_numbers: bool = False  # 2.1 M
    may_hold_times: tuple[str, ...] = ()  # features that a faulty exporter fills with timestamps
    left_out: dict[str, str] = field(default_factory=dict)  # column: why
    # Which download has the addresses.
    address_hint: str = "name them with --set source_column=NAME --set destination_column=NAME"
    headerless: tuple[str, ...] = ()  # the columns of files that come without a header
    headerless_row: str = ""  # a pattern for the start of their rows, with the cells joined by `,`
    omitted_when_unset: tuple[str, ...] = ()  # fields that a JSON record may lack
    stand_ins: dict[str, str] = field(default_factory=dict)  # column: the one that fills its gaps
    # Of a table in no known format: the features that all their values may yet rule out, and
    # those of them that are read as text until it is known whether they are numbers.
    guessed: tuple[str, ...] = ()
    undecided: tuple[str, ...] = ()

    # Sensors write other things among their flows, and beside them.
    flow_kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)  # column: flows' values
    other_kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)  # column: the others'
    flows_have: tuple[str, ...] = ()  # if the first is a column, a flow has a value in one of them
    stream_marks: tuple[str, ...] = ()  # sets of fields by which the other JSON records are known
    footer: str = ""  # a pattern for the lines that end a table
    log_name: str = ""  # a pattern for the flow log's name in a folder of other logs

    time_unit: float | None = 1.0  # seconds in a numeric timestamp; None if all are dates
    unpadded_microseconds: bool = False  # ten digits of seconds, then up to six
    day_first: bool = False
    office_hours_years: tuple[int, ...] = ()  # daytime captures on a 12-hour clock with no AM or PM
    label_names: dict[str, str] = field(default_factory=dict)  # pattern: the class that it means
    blank_class_is_benign: bool = False

    protocol: str = "protocol"
    shared: dict[str, Sum] = field(default_factory=dict)
    bytes_count: Literal["payload", "ip", "frame"] = "ip"
    duration_wraps_at: float | None = None  # seconds
    one_way: bool = False  # without columns for the destination's packets, it sent none

    @property
    def duration(self) -> str:
        """The feature that holds the duration."""
        return next(iter(self.shared.get("duration_seconds", ())), "")

    def seconds_in(self, feature: str) -> float:
        """The seconds in one unit of a feature that measures time."""
        spans = [terms for name, terms in self.shared.items() if name.endswith("_seconds")]
        units = {term: factor for terms in spans for term, factor in terms.items()}
        return units.get(feature, units.get(self.duration, 1.0))

    @cached_property
    def feature_names(self) -> dict[str, str]:
        """Each feature's name, by the key of each of its spellings."""
        return {key: name.split("|")[0] for name in self.features for key in spelling_keys(name)}

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each known column that is not a feature is none, by its key."""
        roles = {self.source: ADDRESS, self.destination: ADDRESS, self.time: TIMESTAMP}
        roles |= {self.label: RESTATES_LABEL, self.attack_class: RESTATES_LABEL}
        roles |= {self.source_port: PORT, self.destination_port: PORT, self.flow_id: IDENTIFIER}
        roles |= {self.end: TIMESTAMP} | dict.fromkeys(self.stand_ins.values(), ADDRESS)
        columns = roles | {"Dataset": RESTATES_LABEL} | self.left_out
        return {key: why for name, why in columns.items() for key in spelling_keys(name)}
