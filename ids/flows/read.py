"""From a file, folder, glob, URL or DataFrame to a flow table."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import xxhash

from ids.errors import InputError, unknown
from ids.flows.formats.base import column_key
from ids.flows.options import ReadOptions
from ids.flows.reading.cells import Batch, Block, Opened, RowError, convert, decode
from ids.flows.reading.delimited import DelimitedFile, line_blocks
from ids.flows.reading.gather import Gatherer
from ids.flows.reading.parts import Part, locate, reported, unzipped
from ids.flows.reading.plan import Plan, choose_format, plan_columns
from ids.flows.reading.records import Frame, JsonFile, ParquetFile
from ids.flows.table import FlowTable
from ids.flows.text import printable
from ids.settings import between
from ids.urls import hiding_credentials

__all__ = ["Data", "ReadOptions", "identify", "read_flows"]

Data: TypeAlias = str | Path | pd.DataFrame

_DEFAULTS = ReadOptions()
_HEAD_BYTES = 1 << 17
_MOST_THREADS = 8  # one thread joins what they parse, and keeps up with about this many
_log = logging.getLogger(__name__)


def identify(data: Data, options: ReadOptions = _DEFAULTS) -> tuple[str, str]:
    """The name of the flows, and a digest of their content and of `options`. Parses nothing."""
    digest = xxhash.xxh3_128(repr({k: v for k, v in asdict(options).items() if v}).encode())
    if isinstance(data, pd.DataFrame):
        digest.update(repr(list(data.columns)).encode())
        for _, column in data.items():
            cells = column.astype("str") if column.dtype == object else column
            digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
        return "flows", digest.hexdigest()
    with hiding_credentials(data):
        source = locate(data)
        for part in source.files:
            digest.update(part.size.to_bytes(8))
            with reported(part.name), part.open() as file:
                while chunk := file.read(4 << 20):
                    digest.update(chunk)
    return source.name, digest.hexdigest()


def read_flows(
    data: Data,
    options: ReadOptions = _DEFAULTS,
    *,
    sample: float = 1.0,
    sample_seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> FlowTable:
    """Keeps each flow with chance `sample`. `progress` gets the bytes done and the bytes in all."""
    between(0, 1, above_low=True)("sample", sample)
    with hiding_credentials(data), ThreadPoolExecutor(_threads()) as pool:
        files, passed_over = _open_all(data, options)
        plans = _plans(files, options)
        gatherer = Gatherer(plans[0], sample, sample_seed)
        before, total = 0, sum(file.size for file in files)
        for file, plan in zip(files, plans, strict=True):
            row = file.first_row
            try:
                with reported(file.name):
                    for batch, done in _batches(file, plan, pool):
                        done = min(before + done, total)
                        gatherer.add(batch, file.name, row, done / total if done else 1)
                        row += batch.length
                        if progress:
                            progress(done, total)
            except RowError as error:
                raise InputError(f"{file.name}, row {row + error.row}: {error.problem}") from None
            before += file.size
        names = [file.name for file in files]
        table = gatherer.table(*identify(data, options), options, names, passed_over)
    for warning in table.reading.warnings:
        _log.warning("%s", warning)
    return table


def _threads() -> int:
    return min(pa.cpu_count(), _MOST_THREADS)


def _open_all(data: Data, options: ReadOptions) -> tuple[list[Opened], list[str]]:
    if isinstance(data, pd.DataFrame):
        return [Frame(data, options)], []
    source = locate(data)
    opened, passed_over = [], list(source.passed_over)
    for file in source.files:
        parts, others = unzipped(file)
        opened += [_open(part, options) for part in parts]
        passed_over += others
    return opened, passed_over


def _open(part: Part, options: ReadOptions) -> Opened:
    if part.starts_with(b"PAR1"):
        return ParquetFile(part, options)
    with closing(line_blocks(part, _HEAD_BYTES, options.encoding)) as blocks:
        # A last line without a line end is a block of its own.
        head = b"".join(text for text, _ in islice(blocks, 2))
    if b"\0" in head[:512].partition(b"\n")[0] or head[:1024].count(0) > 8:
        raise InputError(
            f"{part.name} is not UTF-8 text: if it is UTF-16, add --set encoding=utf-16; a packet "
            "capture needs a flow exporter first, and an archive other than zip needs unpacking"
        )
    start = decode(head[:1024]).lstrip()
    if not start and not head.strip():
        raise InputError(f"{part.name} is empty")
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{part.name} is a Git LFS pointer: fetch the file with `git lfs pull`")
    reader = JsonFile if start.startswith(("{", "[{", "[\n", "[\r")) else DelimitedFile
    return reader(part, head.splitlines(), options)


def _plans(files: list[Opened], options: ReadOptions) -> list[Plan]:
    """Checks every header first, so that a wrong last part does not wait for a long read."""
    columns = {column_key(column): printable(column) for file in files for column in file.header}
    for named in options.named_columns:
        if column_key(named) not in columns:
            raise InputError(f"{files[0].name}: {unknown('column', named, columns.values())}")
    first = files[0]
    form = choose_format(first.name, first.header, first.head(), options)
    plans = [plan_columns(first.name, first.header, form, options)]
    for file in files[1:]:
        own = choose_format(file.name, file.header, [], options)
        if own.name != form.name:
            raise InputError(f"{file.name} is {own.name}, but {first.name} is {form.name}")
        plans.append(plan_columns(file.name, file.header, form, options))
        for has, lacks in ((0, -1), (-1, 0)):
            theirs = _essential(plans[lacks])
            if extra := [c for use, c in _essential(plans[has]).items() if use not in theirs]:
                having, lacking = (first, file) if has == 0 else (file, first)
                raise InputError(
                    f"{lacking.name} lacks columns that {having.name} has: read them apart, or "
                    f"add --set ignore_columns={'+'.join(extra)!r}"
                )
    return plans


def _essential(plan: Plan) -> dict[str, str]:
    """The columns that all parts must have, by what they are used as."""
    roles = {f"role {r}": at for r, at in plan.roles.items() if r not in ("time", "dataset")}
    return {use: plan.header[at] for use, at in (roles | plan.numbers | plan.words).items()}


def _batches(file: Opened, plan: Plan, pool: ThreadPoolExecutor) -> Iterator[tuple[Batch, int]]:
    """In file order, with a few blocks parsed ahead."""

    def parse(job: Callable[[], Block]) -> Batch:
        return convert(job(), plan)

    ahead: deque[tuple[Future[Batch], int]] = deque()
    for job, done in file.blocks(plan):
        ahead.append((pool.submit(parse, job), done))
        if len(ahead) > _threads():
            future, done = ahead.popleft()
            yield future.result(), done
    for future, done in ahead:
        yield future.result(), done
