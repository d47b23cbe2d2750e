"""JSON records: one a line, or laid out in any other way, with or without [ ] around them."""

import json
import re
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ids.errors import InputError, NoFlows
from ids.flows.formats import FORMATS, recognise
from ids.flows.formats.base import Format, column_key, spelling_keys
from ids.flows.options import ReadOptions
from ids.flows.reading import delimited, limits
from ids.flows.reading.cells import HEAD_ROWS, Block, RowError, decode
from ids.flows.reading.parts import Part, chunks
from ids.flows.reading.plan import Plan
from ids.flows.reading.records import cells, flattened

Record = dict[str, Any]  # with nested fields named like `source.ip`

# A byte-order mark as Latin-1 shows it, and what nfdump puts in an empty array.
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\[\]]+|ï»¿|No matching flows)*", re.ASCII)


class LateField(Exception):
    """A field that matters first appears after the records that the plan was made from."""


def _flat(record: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for field, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{field}.")
        else:
            flat[prefix + field] = value
    return flat


def _records(lines: list[bytes]) -> list[Record]:
    records = []
    for row, line in enumerate(lines):
        try:
            records.append(_flat(json.loads(decode(line).strip() or "{}")))
        except (ValueError, RecursionError, AttributeError):
            problem = "is not one whole JSON record"
            raise RowError(row, delimited.NULS if b"\0" in line else problem) from None
    return records


def _fields(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(field for record in records for field in record))


def _is_flow(record: Record, form: Format) -> bool:
    if any(record.get(field, kinds[0]) not in kinds for field, kinds in form.flow_kinds.items()):
        return False
    return not form.flows_have or any(field in record for field in form.flows_have)


def _header(records: list[Record], options: ReadOptions) -> list[str]:
    """The fields of the flows among `records`, and those that their format may leave out."""
    everything = _fields(records)
    for form in (form for form in FORMATS.values() if form.omitted_when_unset):
        own = _fields(record for record in records if _is_flow(record, form))
        marked = any(set(everything).issuperset(marks.split()) for marks in form.stream_marks)
        if marked and not own and not options.source_column:
            own = [form.source, form.destination, form.time, *form.flow_kinds]
            own += form.omitted_when_unset
        unset = [field for field in form.omitted_when_unset if not _spelled_in(own, field, form)]
        # Zeek's other logs have one or two of conn.log's fields.
        enough = sum(column_key(field) in form.feature_names for field in own) > 2
        if enough and len(unset) < len(form.omitted_when_unset):
            stood_in = [field for field, other in form.stand_ins.items() if other in own]
            if recognise(own + stood_in, options.named_columns) is form:
                return own + unset
    return everything


def _spelled_in(fields: list[str], column: str, form: Format) -> bool:
    declared = (*form.features, form.source, form.destination)
    spellings = next((name for name in declared if name.split("|")[0] == column), column)
    return not set(spelling_keys(spellings)).isdisjoint(map(column_key, fields))


class JsonFile:
    first_row = 1
    typed = False

    def __init__(self, part: Part, start: str, options: ReadOptions) -> None:
        self.part, self.options = part, options
        self.name, self.size = part.name, part.size
        self.surveyed = False
        self.one_a_line = not re.match(r"\[|\{[ \t]*[\r\n]", start)
        with closing(self._texts(delimited.HEAD_BYTES)) as blocks:
            head = b"".join(text for text, _ in islice(blocks, 2))
        if not head:
            raise NoFlows(f"{part.name} has no records")
        try:
            self.records = _records(head.splitlines()[:HEAD_ROWS])
        except RowError as error:
            raise InputError(f"{part.name}, row {error.row + 1}: {error.problem}") from None
        self.header = _header(self.records, options)

    def head(self) -> list[list[str]]:
        return [[str(record.get(field)) for field in self.header] for record in self.records]

    def expect(self, fields: Iterable[str]) -> None:
        """Adds fields that no record here may have, and which are then unset."""
        have = set(map(column_key, self.header))
        self.header += {column_key(f): f for f in fields if column_key(f) not in have}.values()

    def survey(self) -> None:
        """Goes through the whole file for fields, and adds records that have them to the head."""
        seen = set(_fields(self.records))
        for text, _ in self._texts(delimited.BLOCK_BYTES):
            with suppress(RowError):  # reading will name it
                if not seen.issuperset(_table(text)[0].column_names):
                    records = _records(text.splitlines())
                    for field in [field for field in _fields(records) if field not in seen]:
                        self.records += [record for record in records if field in record][:50]
                        seen.add(field)
            if len(seen) > limits.COLUMNS:
                break
        self.header, self.surveyed = _header(self.records, self.options), True

    def _texts(self, size: int) -> Generator[tuple[bytes, int], None, None]:
        """Blocks with one record on each line."""
        if self.one_a_line:
            return delimited.line_blocks(self.part, size, self.options.encoding)
        return _as_lines(chunks(self.part, size, self.options.encoding))

    def blocks(self, plan: Plan) -> delimited.Jobs:
        for text, done in self._texts(delimited.BLOCK_BYTES):
            yield partial(self._parse, text, plan), done

    def _parse(self, text: bytes, plan: Plan) -> Block:
        table, rows, length = _table(text)
        present = set(table.column_names)
        if not self.surveyed and any(map(plan.could_use, present.difference(self.header))):
            raise LateField
        columns = {
            at: cells(table[field]) if field in present else pa.nulls(len(rows), pa.float64())
            for at, field in ((at, self.header[at]) for at in plan.used)
        }
        return Block(columns, length, rows, self.options.decimal == "comma")


def _as_lines(pieces: Iterable[tuple[bytes, int]]) -> Generator[tuple[bytes, int], None, None]:
    """What is no record becomes the last line, to be refused with its number."""
    decoder, rest, done = json.JSONDecoder(), "", 0
    for piece, done in pieces:
        # Latin-1 keeps every byte, even where a piece ends inside a character.
        text, lines, start, end = rest + piece.decode("latin-1"), [], 0, 0
        with suppress(ValueError, RecursionError):
            while between := _BETWEEN_RECORDS.match(text, end):
                start = between.end()
                end = decoder.raw_decode(text, start)[1]
                lines.append(_line(text[start:end]))
        rest = text[start:]
        if lines:
            yield b"".join(lines), done
        if len(rest) > limits.LINE_BYTES:
            break
    if rest:
        yield _line(rest), done


def _line(record: str) -> bytes:
    return record.encode("latin-1").translate(None, b"\r\n") + b"\n"


def _table(text: bytes) -> tuple[pa.Table, np.ndarray, int]:
    """The records, the line of each, and the number of lines."""
    ends = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    length = int(ends) + (not text.endswith(b"\n"))
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    if not text.isascii():
        text = decode(text).encode()
    with suppress(pa.ArrowInvalid):
        table = flattened(pyarrow.json.read_json(pa.py_buffer(text), whole))
        rows = np.arange(length)
        if len(table) != length:
            rows = np.flatnonzero([bool(line.strip()) for line in text.split(b"\n")])
        if len(table) == len(rows) and len(set(table.column_names)) == table.num_columns:
            return table, rows, length
    # A field changes its type, or a record is broken.
    records = _records(text.splitlines())
    texts = {
        field: pa.array([_as_text(record.get(field)) for record in records], pa.string())
        for field in _fields(records)[: limits.COLUMNS + 1]
    }
    return pa.table(texts), np.arange(len(records)), len(records)


def _as_text(value: Any) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
