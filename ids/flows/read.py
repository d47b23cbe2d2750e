"""From a file, folder, glob, URL, stream or DataFrame to a flow table."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from ids.errors import InputError, NoFlows, OtherEvents, OtherLog
from ids.flows.formats import OTHER
from ids.flows.options import Learnt, ReadOptions
from ids.flows.reading.cells import Batch, Block, Opened, RowError, convert
from ids.flows.reading.gather import Gatherer
from ids.flows.reading.headers import plan_parts
from ids.flows.reading.json_records import JsonFile, LateField
from ids.flows.reading.opening import open_all
from ids.flows.reading.parts import Source, locate, reported, stem
from ids.flows.reading.plan import Plan
from ids.flows.reading.records import Frame, frame_columns
from ids.flows.table import FlowTable, Hosts, Places
from ids.settings import between
from ids.urls import hiding_credentials

__all__ = ["Data", "Learnt", "ReadOptions", "identify", "read_flows"]

type Data = str | Path | pd.DataFrame
type Progress = Callable[[int, int], None]

_DEFAULTS = ReadOptions()
_FRAME_NAME = "flows"
_MOST_THREADS = 8  # one thread joins what they parse, and keeps up with about this many
_log = logging.getLogger(__name__)


def identify(data: Data, options: ReadOptions = _DEFAULTS) -> tuple[str, str]:
    """The name of the flows, and a digest of their content and of `options`. Parses nothing."""
    with hiding_credentials(data):
        return _identify(data if isinstance(data, pd.DataFrame) else locate(data), options)


def _identify(source: Source | pd.DataFrame, options: ReadOptions) -> tuple[str, str]:
    digest = xxhash.xxh3_128(repr(options.given).encode())
    if isinstance(source, pd.DataFrame):
        columns = frame_columns(source)
        digest.update(repr([name for name, _ in columns]).encode())
        for _, column in columns:
            cells = column.astype("str") if column.dtype == object else column
            digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
        return _FRAME_NAME, digest.hexdigest()
    for part in source.files:
        digest.update(part.size.to_bytes(8))
        with reported(part.name), part.open() as file:
            while chunk := file.read(1 << 18):
                digest.update(chunk)
    return source.name, digest.hexdigest()


def read_flows(
    data: Data | IO[bytes],
    options: ReadOptions = _DEFAULTS,
    *,
    sample: float = 1.0,
    sample_seed: int = 0,
    progress: Progress | None = None,
    learnt: Learnt | None = None,
    identifiers: bool = False,
    allow_empty: bool = False,
) -> FlowTable:
    """Reads flows into a table, keeping each with chance `sample`.

    `progress` is called with the bytes done and the bytes in all. `learnt` reads the columns as a
    model learnt them, with its options wherever `options` has none. `identifiers` also keeps ports
    and flow ids. With `allow_empty`, a log without flows gives an empty table, and not `NoFlows`.
    """
    between(0, 1, above_low=True)("sample", sample)
    merged = replace(learnt.options, **options.given) if learnt else options
    with hiding_credentials(data), ThreadPoolExecutor(_threads()) as pool:
        source = data if isinstance(data, pd.DataFrame) else locate(data)
        name = _FRAME_NAME if isinstance(source, pd.DataFrame) else source.name
        reader = _Reader(name, options, learnt, identifiers, sample, sample_seed, progress, pool)
        try:
            if isinstance(source, pd.DataFrame):
                table = reader.read([Frame(source, merged)], [])
            else:
                table = reader.read(*open_all(source, merged))
        except NoFlows as error:
            if not allow_empty or isinstance(error, OtherLog):
                raise
            if isinstance(error, OtherEvents):
                _log.warning("%s", error)
            table = _no_flows(name, learnt or Learnt())
        _, digest = _identify(source, merged)
    for warning in table.reading.warnings:
        _log.warning("%s", warning)
    return replace(table, digest=digest, options=merged)


def _threads() -> int:
    return min(pa.cpu_count(), _MOST_THREADS)


def _no_flows(name: str, learnt: Learnt) -> FlowTable:
    words, numbers = pd.Categorical(pd.array([], "str")), np.empty(0, np.int32)
    features = {f: words if f in learnt.text else np.empty(0, np.float32) for f in learnt.features}
    hosts = Hosts(np.empty(0, object), numbers, numbers)
    form = learnt.format or OTHER.name
    return FlowTable(
        name, form, "", features, learnt.text, hosts, None, places=Places(words, numbers)
    )


@dataclass(frozen=True)
class _Reader:
    name: str
    options: ReadOptions
    learnt: Learnt | None
    identifiers: bool
    sample: float
    sample_seed: int
    progress: Progress | None
    pool: ThreadPoolExecutor

    def read(self, files: list[Opened], passed_over: list[str]) -> FlowTable:
        """A JSON file's first records nearly always show its fields, so they are tried first."""
        records = [file for file in files if isinstance(file, JsonFile) and not file.surveyed]
        try:
            options, plans = plan_parts(files, self.options, self.learnt, self.identifiers)
        except InputError:
            if not records:
                raise
        else:
            with suppress(LateField):
                return self._gather(dict(zip(files, plans, strict=True)), options, passed_over)
        for file in records:
            file.survey()
        return self.read(files, passed_over)

    def _gather(
        self, plans: dict[Opened, Plan], options: ReadOptions, passed_over: list[str]
    ) -> FlowTable:
        copies = self._copies(plans)
        files = [file for file in plans if file not in copies]
        gatherer = Gatherer(plans[files[0]], self.sample, self.sample_seed)
        before, total = 0, sum(file.size for file in files)
        for file in files:
            for batch, row, done in self._batches(file, plans[file]):
                done = min(before + done, total)
                gatherer.add(batch, file.name, row, done / total if done else 1)
                if self.progress:
                    self.progress(done, total)
            before += file.size
        table = gatherer.table(self.name, options, self.learnt)
        names, others = ([file.name for file in group] for group in (files, copies))
        reading = replace(table.reading, files=names, passed_over=passed_over + others)
        return replace(table, reading=reading)

    def _copies(self, plans: dict[Opened, Plan]) -> list[Opened]:
        """The parts that are another part in another container, as flows.csv.gz is flows.csv."""
        by_stem, copies = defaultdict(list), []
        for file in plans:
            by_stem[stem(file.name)].append(file)
        for one, other in (pair for alike in by_stem.values() for pair in combinations(alike, 2)):
            if one in copies or other in copies or _container(one) == _container(other):
                continue
            starts = [self._start(file, plans[file]) for file in (one, other)]
            common = min(map(len, starts))
            if common and starts[0][:common].equals(starts[1][:common]):
                flows = [
                    sum(len(batch.rows) for batch, _, _ in self._batches(file, plans[file]))
                    for file in (one, other)
                ]
                if flows[0] != flows[1]:
                    raise InputError(
                        f"{one.name} and {other.name} start with the same flows, but have "
                        f"{flows[0]:,} and {flows[1]:,}: move one away"
                    )
                copies.append(other)
        return copies

    def _start(self, file: Opened, plan: Plan) -> pd.DataFrame:
        """The numbers and times of the first flows."""
        for batch, _, _ in self._batches(file, plan):
            if len(batch.rows):
                return pd.DataFrame(batch.numbers | {"": batch.time.round()}).sort_index(axis=1)
        return pd.DataFrame()

    def _batches(self, file: Opened, plan: Plan) -> Iterator[tuple[Batch, int, int]]:
        """In file order, each with its first row and the bytes done. A few are parsed ahead."""

        def parse(job: Callable[[], Block]) -> Batch:
            return convert(job(), plan)

        def parsed() -> Iterator[tuple[Future[Batch], int]]:
            ahead: deque[tuple[Future[Batch], int]] = deque()
            for job, done in file.blocks(plan):
                ahead.append((self.pool.submit(parse, job), done))
                if len(ahead) > _threads():
                    yield ahead.popleft()
            yield from ahead

        row = file.first_row
        try:
            with reported(file.name):
                for future, done in parsed():
                    batch = future.result()
                    yield batch, row, done
                    row += batch.length
        except RowError as error:
            raise InputError(f"{file.name}, row {row + error.row}: {error.problem}") from None


def _container(file: Opened) -> tuple[str, bool]:
    return PurePosixPath(file.name).name, ".zip/" in file.name.casefold()
