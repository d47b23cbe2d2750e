"""Reading and preparing each dataset once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ids import training
from ids.errors import InputError
from ids.flows.profile import profile
from ids.flows.read import identify
from ids.flows.table import FlowTable
from ids.settings import Settings
from sweeps.data.disk_cache import cached
from sweeps.data.reading import read
from sweeps.spec.resolve import Resolved
from sweeps.store.fingerprint import digest, versions
from sweeps.store.folder import file_name
from sweeps.store.locations import explaining_missing_files

Profiles = list[dict[str, Any]]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A dataset as the user named it: one DATA, or all of them as a sequence of tasks."""

    data: tuple[str, ...]
    digest: str


def find_sources(resolved: Resolved) -> dict[str, Source]:
    """By a name for people. It hashes the files, and parses none."""
    if resolved.study.settings.in_sequence:
        name, content = _identify(resolved.spec.data, resolved)
        return {name: Source(tuple(resolved.spec.data), content)}
    sources: dict[str, Source] = {}
    for path in resolved.spec.data:
        name, content = _identify([path], resolved)
        if any(source.digest == content for source in sources.values()):
            raise InputError(f"{name} is given twice, or has the same content as another DATA")
        taken = file_name(name).lower() in {file_name(other).lower() for other in sources}
        sources[f"{content[:6]}-{name}" if taken else name] = Source((path,), content)
    return sources


def _identify(data: Sequence[str], resolved: Resolved) -> tuple[str, str]:
    with explaining_missing_files():
        names, digests = zip(*(identify(path, resolved.reading) for path in data), strict=True)
    return " then ".join(names), _content(digests, resolved)


def _content(digests: Sequence[str], resolved: Resolved) -> str:
    return digest(digests) if resolved.study.settings.in_sequence else digests[0]


class Loader:
    """Prepares one source in each way that is asked for, from one reading of it."""

    def __init__(self, source: Source, resolved: Resolved, code: str) -> None:
        self._source, self._resolved, self._code = source, resolved, code
        self._read: dict[tuple[float, int], tuple[list[FlowTable], Profiles]] = {}
        self._has_warned = False

    def load(self, config: Settings) -> tuple[Any, Profiles]:
        def prepare() -> tuple[Any, Profiles]:
            tables, profiles = self._tables(config.sample, config.split_seed * (config.sample < 1))
            return training.prepare(tables, config), profiles

        key = digest(self._source.digest, training.data_settings(config), self._code, versions())
        prepared, profiles = cached(key, prepare)
        if not self._has_warned:  # the reader's warnings hold for cached data too
            for warning in (warning for each in profiles for warning in each["warnings"]):
                _log.warning("%s", warning)
        self._has_warned = True
        return prepared, profiles

    def _tables(self, sample: float, seed: int) -> tuple[list[FlowTable], Profiles]:
        if (sample, seed) not in self._read:
            self._read.clear()
            resolved, self._has_warned = self._resolved, True
            tables = [read(data, resolved.reading, sample, seed) for data in self._source.data]
            # A table's digest is taken after its flows are read.
            if _content(tuple(table.digest for table in tables), resolved) != self._source.digest:
                raise InputError(f"{tables[0].name} changed while it was read: sweep over a copy")
            self._read[sample, seed] = tables, [profile(table) for table in tables]
        return self._read[sample, seed]
