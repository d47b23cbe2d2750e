"""The append-only record of finished results. A sweep resumes from it, and only from it."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ids.errors import InputError
from ids.results import Curve, Result


@dataclass(frozen=True, slots=True)
class Record:
    trial: str  # the key of data, settings and code
    seed: int
    device: str
    seconds: float
    metrics: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    retry: bool = False  # the failure was a crash, so the same command tries it again

    @classmethod
    def of(cls, trial: str, result: Result) -> "Record":
        outcome = result.device, result.seconds, result.metrics, result.failure, result.crashed
        return cls(trial, result.seed, *outcome)


@dataclass(frozen=True)
class Extras:
    """The bulky part of a result. It stays on disk until it is asked for."""

    curves: dict[str, Curve] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def same_metrics(one: dict[str, float], other: dict[str, float]) -> bool:
    return json.dumps(one) == json.dumps(other)  # as text, NaN equals NaN


def read_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """(offset, object) for each whole line. A crash or a full disk may have torn the last."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.endswith(b"\n"):
                try:
                    yield offset, json.loads(line)
                except ValueError:
                    if not file.read(1):
                        return
                    raise InputError(
                        f"{path}, line {number} is damaged: delete that line, and its result "
                        "will be computed again"
                    ) from None
            offset += len(line)


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: dict[tuple[str, int], tuple[Record, int]] = {}
        self._size = path.stat().st_size if path.exists() else 0
        last = None
        for last, line in read_lines(path):
            self._keep(Record(**line["record"]), last)
        self._end = 0 if last is None else last + len(self._line_at(last))

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, trial: str, seed: int) -> Record | None:
        entry = self._entries.get((trial, seed))
        return entry[0] if entry else None

    def extras(self, trial: str, seed: int) -> Extras:
        return Extras(**json.loads(self._line_at(self._entries[trial, seed][1]))["extras"])

    def append(self, record: Record, extras: Extras, about: dict[str, Any]) -> None:
        """Returns once the result is on disk. `about` is for people who read the file."""
        line = {"about": about, "record": asdict(record), "extras": vars(extras)}
        encoded = json.dumps(line, separators=(",", ":")).encode() + b"\n"
        with self._path.open("ab") as file:
            if file.tell() != self._size:  # a network disk mounted without locks lets this happen
                raise InputError(f"{self._path.parent} is in use by another sweep")
            if self._size > self._end:
                file.truncate(self._end)  # drops a torn last line
            file.write(encoded)
            file.flush()
            os.fsync(file.fileno())
        self._keep(record, self._end)
        self._size = self._end = self._end + len(encoded)

    def _keep(self, record: Record, offset: int) -> None:
        self._entries[record.trial, record.seed] = record, offset

    def _line_at(self, offset: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.readline()
