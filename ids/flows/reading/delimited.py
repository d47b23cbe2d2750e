"""CSV and its relatives, parsed a block of lines at a time."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ids.errors import InputError, OtherLog
from ids.flows.options import ReadOptions
from ids.flows.reading import limits
from ids.flows.reading.cells import Block, RowError, decode
from ids.flows.reading.layout import IOT23_GAP, find_layout, has_decimal_comma
from ids.flows.reading.parts import Part, chunks
from ids.flows.reading.plan import MISSING, Plan

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 1 << 17
ZEEK_START = b"#separator"
NULS = "has NUL bytes, as logrotate's copytruncate or a crash leaves: remove them with tr -d '\\0'"
_MILLIONS = re.compile(rb" M(?<=\d M)(?=[,;\t|])")

Jobs = Iterator[tuple[Callable[[], Block], int]]


def line_blocks(part: Part, size: int, encoding: str) -> Generator[tuple[bytes, int], None, None]:
    """Whole lines, about `size` bytes at a time, and how much of the part is done."""
    rest, done = b"", 0
    for chunk, done in chunks(part, size, encoding):
        # A carriage return at the very end may be half of a Windows line end.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join((rest, memoryview(chunk)[:end])), done
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > limits.LINE_BYTES:
            raise InputError(
                f"{part.name} has a line of more than {limits.LINE_BYTES:,} bytes, the limit"
            )
    if rest:
        yield rest, done


def first_lines(part: Part, encoding: str) -> bytes:
    with closing(line_blocks(part, HEAD_BYTES, encoding)) as blocks:
        # A last line without a line end is a block of its own.
        return b"".join(text for text, _ in islice(blocks, 2))


def refuse_nuls(text: bytes) -> None:
    if (at := text.find(b"\0")) >= 0:
        raise RowError(text.count(b"\n", 0, at), NULS)


def _conn_logs(blocks: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """Zeek's logs joined end to end, with the lines of all but conn.log left empty."""
    in_conn = True
    for text, done in blocks:
        logs = text.split(b"#path\t") if b"#" in text else [text]
        for index, log in enumerate(logs):
            if index:
                in_conn = bool(re.match(rb"conn(_red)?\s", log))
                log = b"#path\t" + log
            logs[index] = log if in_conn else b"\n" * log.count(b"\n")
        yield b"".join(logs), done


class DelimitedFile:
    typed = False

    def __init__(self, part: Part, head: bytes, options: ReadOptions) -> None:
        self.part, self.options = part, options
        self.name, self.size = part.name, part.size
        self.is_zeek = head.startswith(ZEEK_START)
        above, head = self._conn_header() if self.is_zeek else (0, head)
        self.layout = find_layout(part.name, head.splitlines(), options)
        self.header = self.layout.header
        self.first_row = above + self.layout.skipped_lines + 1

    def _texts(self, size: int) -> Iterator[tuple[bytes, int]]:
        blocks = line_blocks(self.part, size, self.options.encoding)
        return _conn_logs(blocks) if self.is_zeek else blocks

    def _conn_header(self) -> tuple[int, bytes]:
        """The number of lines above conn.log's header, and the text from there on."""
        above = 0
        for text, _ in self._texts(HEAD_BYTES):
            at = text.find(b"#fields\t")
            if at >= 0:
                return above + text.count(b"\n", 0, at), text[at:]
            above += text.count(b"\n")
        raise OtherLog(f"{self.name} is a Zeek log with no flows: they are in conn.log")

    def head(self) -> list[list[str]]:
        return self.layout.head

    def blocks(self, plan: Plan) -> Jobs:
        numeric = plan.numbers.values()
        comma = has_decimal_comma(self.name, self.layout, numeric, self.options.decimal)
        to_skip = self.first_row - 1
        for text, done in self._texts(BLOCK_BYTES):
            if to_skip:
                end = len(text) if to_skip > limits.LINES_ABOVE_HEADER else limits.LINE_BYTES * 2
                lines = text[:end].splitlines(keepends=True)[:to_skip]
                text, to_skip = text[sum(map(len, lines)) :], to_skip - len(lines)
            if text:
                yield partial(self._parse, text, plan, comma), done

    def _parse(self, text: bytes, plan: Plan, comma: bool) -> Block:
        refuse_nuls(text)
        if self.layout.spaced_labels:
            text = text.replace(IOT23_GAP.encode(), self.layout.delimiter.encode())
        if plan.format.scaled_numbers:  # as exponents, they keep the block on the fast path
            text = _MILLIONS.sub(b"e6", text)
        types, footer = dict.fromkeys(plan.used, pa.string()), plan.format.footer
        try:
            typed = types | dict.fromkeys(plan.numbers.values(), pa.float64())
            block = self._read(text, typed, comma, footer)
        except pa.ArrowInvalid:
            # Some cell is no plain number, so all stay text for `cells.convert` to look at.
            block = self._read(text, types, comma, footer)
        if b'"' in text and block.length != len(text.splitlines()):
            raise _open_quote(text)
        return block

    def _read(self, text: bytes, types: dict[int, pa.DataType], comma: bool, footer: str) -> Block:
        width, odd_rows = len(self.header), []

        def note(row: pyarrow.csv.InvalidRow) -> str:
            odd_rows.append(row)
            return "skip" if _is_aside(row.text, footer) else "error"

        if not text.isascii():
            text = decode(text).encode() or b"\n"
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(text) + 1,
                    column_names=[str(at) for at in range(width)],
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.layout.delimiter,
                    ignore_empty_lines=False,
                    invalid_row_handler=note,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types={str(at): kind for at, kind in types.items()},
                    include_columns=[str(at) for at in types],
                    null_values=MISSING,
                    decimal_point="," if comma else ".",
                ),
            )
        except pa.ArrowInvalid:
            if not odd_rows or _is_aside((row := odd_rows[-1]).text, footer):
                raise
            if row.text.count('"') % 2:
                raise _open_quote(text) from None
            cause = "is it cut short?" if row.actual_columns < width else "is a delimiter unquoted?"
            problem = f"has cells for {row.actual_columns} columns, not {width}: {cause}"
            raise RowError(row.number - 1, problem) from None
        length = len(table) + len(odd_rows)
        rows = np.delete(np.arange(length), [row.number - 1 for row in odd_rows])
        columns = {at: single_array(table[str(at)]) for at in types}
        return Block(columns, length, rows, comma)


def single_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _is_aside(line: str, footer: str) -> bool:
    """A comment, a row with nothing in it, or a line of the format's footer."""
    content = line.strip(' \t,;|"\x1a\xa0')
    return line.lstrip("\ufeff ").startswith("#") or bool(re.fullmatch(f"|{footer}", content))


def _open_quote(text: bytes) -> RowError:
    odd = (row for row, line in enumerate(text.splitlines()) if line.count(b'"') % 2)
    return RowError(next(odd, 0), "opens a quote and does not close it: a flow takes one line")
