"""Where a text file's header is, and how its cells and numbers are written."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ids.errors import InputError
from ids.flows.formats import FORMATS, recognise
from ids.flows.formats.base import column_key
from ids.flows.options import ReadOptions, listed
from ids.flows.reading import limits
from ids.flows.reading.cells import HEAD_ROWS, decode
from ids.flows.reading.guessing import conventional_hosts
from ids.flows.reading.plan import LOOKS_LIKE_ADDRESS

IOT23_GAP = "   "  # IoT-23 joins its two labels to Zeek's last field with spaces

_DELIMITERS = ",;\t|"
_ZEEK_HEADER = "#fields\t"
_FRACTION = r"(?m)^\s*[-+]?\d*{mark}\d+(?:[eE][-+]?\d+)?\s*$"
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    header: list[str]
    delimiter: str
    skipped_lines: int  # up to the first flow
    spaced_labels: bool
    head: list[list[str]]


def find_layout(name: str, raw_lines: list[bytes], options: ReadOptions) -> Layout:
    lines = [decode(line) for line in raw_lines[: limits.LINES_ABOVE_HEADER + HEAD_ROWS]]
    top = lines[: limits.LINES_ABOVE_HEADER]
    spaced = any(f"tunnel_parents{IOT23_GAP}label" in line for line in top)
    delimiter = _delimiter(lines)
    if spaced:
        lines = [line.replace(IOT23_GAP, delimiter) for line in lines]
    rows = [_cells(name, line.removeprefix(_ZEEK_HEADER), delimiter) for line in lines]
    width = _commonest([len(row) for row in rows if len(row) > 1] or [1])
    named = set(map(column_key, options.named_columns))

    def starting_at(line: int, header: Sequence[str]) -> Layout:
        if delimiter == " " and "" in header[:-1]:
            raise InputError(
                f"{name} has columns that are lined up with spaces: export it with a delimiter, "
                "as `ra -c ,` and `nfdump -o csv` do"
            )
        head = [row for row in rows[line:] if len(row) == len(header) and row != [*header]]
        return Layout([cell.strip() for cell in header], delimiter, line, spaced, head[:HEAD_ROWS])

    if given := listed(options.column_names):
        if len(given) != width:
            raise InputError(f"{name} has {width} columns, but column_names has {len(given)}")
        return starting_at(next((at for at, row in enumerate(rows) if len(row) == width), 0), given)
    full: list[int] = []
    for line, row in enumerate(rows[: limits.LINES_ABOVE_HEADER]):
        cells = [cell.strip().casefold() for cell in row if cell.strip()]
        for form in FORMATS.values():
            if len(form.headerless) == width and re.match(form.headerless_row, ",".join(cells)):
                return starting_at(line, form.headerless)
        if any(map(LOOKS_LIKE_ADDRESS.fullmatch, cells)) and 2 * len(cells) > width:
            if not full:
                raise InputError(
                    f"{name} has no header: name its {width} columns with --set column_names=A+B+…"
                )
            break
        if recognise(row, options.named_columns) or conventional_hosts(row):
            return starting_at(line + 1, row)
        if 2 * len(cells) > width:
            if named.intersection(map(column_key, cells)):
                return starting_at(line + 1, row)
            full.append(line)
    line = full[0] if full else 0
    return starting_at(line + 1, rows[line])


def _commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _delimiter(lines: list[str]) -> str:
    """The mark that the header has most of: numbers with decimal commas can outvote it in rows."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[: limits.LINES_ABOVE_HEADER]]
    worded = [re.sub(r"(?<=\d),(?=\d+([;\t|eE]|$))", "", line) for line in unquoted]
    best = max(_DELIMITERS, key=lambda mark: sum(line.count(mark) for line in worded))
    spaced = sum(best not in line and line.count(" ") > 2 for line in worded)
    return " " if spaced > sum(line.count(best) for line in worded) else best


def _cells(name: str, line: str, delimiter: str) -> list[str]:
    if line.count(delimiter) >= limits.COLUMNS:
        raise InputError(f"{name} has more than {limits.COLUMNS:,} columns, which is the limit")
    try:
        return next(csv.reader([line], delimiter=delimiter), [])
    except csv.Error as error:
        raise InputError(f"{name} is not a table: {error}") from error


def has_decimal_comma(name: str, layout: Layout, numeric: Collection[int], chosen: str) -> bool:
    if chosen:
        return chosen == "comma"
    cells = "\n".join(row[at] for row in layout.head for at in numeric)
    doubtful = None
    for mark in ".,":
        for found in re.finditer(_FRACTION.format(mark=re.escape(mark)), cells):
            if not _COULD_BE_THOUSANDS.fullmatch(found[0].strip()):
                return mark == ","
            doubtful = found[0].strip()
    # Semicolons come from spreadsheets that write 1,5 and 1.000.
    if doubtful and layout.delimiter == ";":
        raise InputError(
            f"{name}: the mark in {doubtful!r} could set off decimals or thousands: add "
            "--set decimal=point or --set decimal=comma"
        )
    return layout.delimiter == ";"
