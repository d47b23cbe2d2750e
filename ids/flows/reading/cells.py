"""From a block of cells, typed or still text, to the columns of some flows."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids.flows.formats.base import Format, column_key
from ids.flows.reading.plan import MISSING, Plan
from ids.flows.reading.times import date_seconds, epoch_seconds

HEAD_ROWS = 300  # what the decimal mark, and the kinds of an unknown table's columns, are told from

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_SPELLED = {"true": 1.0, "false": 0.0, "∞": np.inf, "-∞": -np.inf}
_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_GROUPED = re.compile(r"[-+]?(\d*[.,]\d+|\d{1,3}([.,]\d{2,3})*[.,]\d{3}([.,]\d+)?)(e[-+]?\d+)?")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNMARKED_CLOCK = re.compile(r"\s*\d\d?\D\d\d?\D\d{4} [\d:.]+\s*")


class RowError(Exception):
    """A fault in a block, whose place in the file is only known once those before it are read."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = int(row), problem


@dataclass(frozen=True)
class Block:
    columns: dict[int, pa.Array]  # by position in the header
    length: int  # rows of the file, with those that gave no cells
    rows: np.ndarray | None = None  # the row of each cell, unless all gave cells
    decimal_comma: bool = False


class Opened(Protocol):
    """A file whose header has been read."""

    name: str
    size: int
    header: list[str]
    first_row: int  # what a user calls the first row of the first block
    typed: bool  # whether a column that starts with numbers is sure to go on with them

    def head(self) -> Sequence[Sequence[str]]:
        """The first rows, as text."""

    def blocks(self, plan: Plan) -> Iterator[tuple[Callable[[], Block], int]]:
        """The job that parses each block, in any thread, and the bytes done after it."""


@dataclass(frozen=True)
class Batch:
    numbers: dict[str, np.ndarray]  # float32
    words: dict[str, pa.Array]
    roles: dict[str, pa.Array]  # as text, the times aside
    time: np.ndarray  # NaN where there is none
    unmarked_clock: bool  # whether its times may be on a 12-hour clock without saying so
    rows: np.ndarray  # of the block
    length: int
    decimal_comma: bool


def decode(raw: bytes) -> str:
    return raw.decode("utf-8-sig", errors="replace")


def tidy(cell: str) -> str:
    """Without the spaces around it, and with one spelling of each accent, space and digit."""
    return unicodedata.normalize("NFKC", cell).strip()


def convert(block: Block, plan: Plan) -> Batch:
    columns, form = dict(block.columns), plan.format
    for name, stand_in in form.stand_ins.items():
        if (at := plan.position(name)) in columns and (other := plan.position(stand_in)) in columns:
            own = _text(columns[at])
            columns[at] = pc.if_else(_missing(own), _text(columns[other]), own)
    rows = np.arange(block.length) if block.rows is None else block.rows
    flows = ~(_empty(columns) | _repeats_header(block.columns, plan) | _other_kind(columns, plan))
    if not flows.all():
        columns, rows = {at: column.filter(flows) for at, column in columns.items()}, rows[flows]
    numbers = {}
    for feature, at in plan.numbers.items():
        if pa.types.is_duration(columns[at].type):
            columns[at] = pa.array(_typed_seconds(columns[at]) / form.seconds_in(feature))
        try:
            numbers[feature] = float32s(columns[at], block.decimal_comma, form.scaled_numbers)
        except RowError as error:
            raise RowError(rows[error.row], f"{plan.header[at]!r} {error.problem}") from None
    time, unmarked = np.full(len(rows), np.nan), False
    if "time" in plan.roles and len(rows):
        start = columns[plan.roles["time"]]
        time = _seconds(start, form, block.decimal_comma)
        unmarked = bool(_UNMARKED_CLOCK.fullmatch(_cell(start, 0)))
    if "end" in plan.roles:
        duration = _seconds(columns[plan.roles["end"]], form, block.decimal_comma) - time
        _require_durations(duration, columns, rows, plan)
        numbers[form.duration] = (duration.round(6) / form.seconds_in("")).astype(np.float32)
    words = {feature: _text(columns[at]) for feature, at in plan.words.items()}
    roles = {role: _text(columns[at]) for role, at in plan.text_roles.items()}
    return Batch(numbers, words, roles, time, unmarked, rows, block.length, block.decimal_comma)


def _require_durations(
    duration: np.ndarray, columns: dict[int, pa.Array], rows: np.ndarray, plan: Plan
) -> None:
    """A start time that cannot be read stops nothing, unless a feature is made from it."""
    if not (unread := ~np.isfinite(duration)).any():
        return
    ends = (plan.roles["time"], plan.roles["end"])
    for at in ends:
        unread &= ~_empty({at: columns[at]})
    if unread.any():
        row = int(unread.argmax())
        start, end = (f"{plan.header[at]!r} ({_cell(columns[at], row)[:40]!r})" for at in ends)
        problem = f"the duration needs {start} and {end} as times such as 2024-01-31 13:00:00"
        raise RowError(rows[row], problem)


def _other_kind(columns: dict[int, pa.Array], plan: Plan) -> np.ndarray:
    """The records that a sensor writes among its flows."""
    form, other = plan.format, np.False_
    for kinds, are_flows in ((form.flow_kinds, True), (form.other_kinds, False)):
        for name, values in kinds.items():
            if (at := plan.position(name)) in columns:
                kind = _text(columns[at]).dictionary_encode()
                words = [column_key(tidy(word)) for word in kind.dictionary.to_pylist()]
                listed = set(map(column_key, values))
                wrong = [bool(word) and (word in listed) != are_flows for word in words]
                other = other | np.array(wrong, bool)[kind.indices.to_numpy()]
    needed = list(map(plan.position, form.flows_have))
    if needed and needed[0] in columns:
        other = other | _empty({at: columns[at] for at in needed if at in columns})
    return np.asarray(other)


def float32s(column: pa.Array, decimal_comma: bool, scaled: bool = False) -> np.ndarray:
    """NaN where a cell is missing. `scaled` allows 2.1 M."""
    if not _is_numeric(column):
        column = pa.array(_numbers(column, decimal_comma, scaled))
    # NetFlow's rates reach 1e300, and become infinite.
    return column.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)


def _is_numeric(column: pa.Array) -> bool:
    kind = column.type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _text(column: pa.Array) -> pa.Array:
    return column.cast(pa.string()).fill_null("")


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _missing(text: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_trim_whitespace(text), pa.array(MISSING))


def _empty(columns: dict[int, pa.Array]) -> np.ndarray:
    empty = np.True_
    for column in columns.values():
        if _is_numeric(column):
            empty = empty & _mask(column.is_null(nan_is_null=True))
        else:
            empty = empty & _mask(_missing(_text(column)))
        if not empty.any():
            break
    return np.asarray(empty)


def _repeats_header(columns: dict[int, pa.Array], plan: Plan) -> np.ndarray:
    first = columns[plan.used[0]]
    repeats = np.zeros(len(first), bool)
    if not _is_numeric(first):
        name = plan.header[plan.used[0]]
        alike = pc.match_substring(_text(first), name, ignore_case=True)
        for row in np.flatnonzero(_mask(alike)).tolist():
            repeats[row] = all(
                column_key(_cell(column, row)) == column_key(plan.header[at])
                for at, column in columns.items()
            )
    return repeats


def _cell(column: pa.Array, row: int) -> str:
    return decode(_text(column.slice(row, 1)).cast(pa.binary())[0].as_py())


def _numbers(column: pa.Array, decimal_comma: bool, scaled: bool = False) -> np.ndarray:
    if _is_numeric(column):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    text = pc.ascii_trim_whitespace(_text(column))
    text = pc.if_else(pc.is_in(text, pa.array(MISSING)), "nan", text)
    if decimal_comma:
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(text, _NUMBER)
    values = pc.if_else(plain, text, "nan").cast(pa.float64()).to_numpy().copy()
    rows = np.flatnonzero(~_mask(plain))
    _, first, which = np.unique(
        text.take(rows).dictionary_encode().indices, return_index=True, return_inverse=True
    )
    spelled = [
        _spelled_number(_cell(column, row), row, decimal_comma, scaled) for row in rows[first]
    ]
    values[rows] = np.array(spelled)[which]
    return values


def _spelled_number(cell: str, row: int, decimal_comma: bool, scaled: bool) -> float:
    word = tidy(cell).casefold().replace("−", "-")
    word = re.sub(r"(?<=\d)[ '’](?=\d{3}(?!\d))", "", word)  # 1 000 and 1'000 have one meaning
    if scaled and (short := re.fullmatch(r"([0-9]+(?:[.,][0-9]{1,2})?) ?([kmgt])", word)):
        return round(float(short[1].replace(",", ".")) * _SCALES[short[2]])
    if word in _SPELLED:
        return _SPELLED[word]
    if re.fullmatch(r"0x[0-9a-f]{1,16}", word):
        return int(word, 16)
    if re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", word) and ".,"[not decimal_comma] not in word:
        return float(word.replace(",", "."))
    problem = f"holds {cell[:40]!r}, which is not a number"
    if _GROUPED.fullmatch(word) and word.count(".") != 3:
        mark, other = ("comma", "point") if decimal_comma else ("point", "comma")
        raise RowError(
            row,
            f"{problem} with a decimal {mark}: save the file without thousands separators, or add "
            f"--set decimal={other}",
        )
    raise RowError(
        row, f"{problem}: correct the cell, or --set ignore_columns=NAME or text_columns=NAME"
    )


def _typed_seconds(column: pa.Array) -> np.ndarray:
    """Of timestamps or durations."""
    return _numbers(column.cast(pa.int64()), False) / _PER_SECOND[column.type.unit]


def _seconds(column: pa.Array, form: Format, decimal_comma: bool) -> np.ndarray:
    """Times matter only to some splits, so those that cannot be read are NaN and stop nothing."""
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return _typed_seconds(column)
    if len(column) and re.search(r"\d[-/:]\d|\d\.\d+\.\d", _cell(column, 0)):
        return date_seconds(pc.ascii_trim_whitespace(_text(column)), form.day_first)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        column = column.cast(pa.float64())
    try:
        stamps = _numbers(column, decimal_comma)
    except RowError as error:
        return np.where(np.arange(len(column)) < error.row, 0, np.nan)
    return epoch_seconds(stamps * (form.time_unit or np.nan), form.unpadded_microseconds)
