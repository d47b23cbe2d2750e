"""Reading and preparing each dataset once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ids import training
from ids.errors import InputError
from ids.flows.profile import profile
from ids.flows.read import identify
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
    content = digest(digests) if resolved.study.settings.in_sequence else digests[0]
    return " then ".join(names), content


def load(source: Source, config: Settings, resolved: Resolved, code: str) -> tuple[Any, Profiles]:
    read_now = False

    def prepare() -> tuple[Any, Profiles]:
        nonlocal read_now
        read_now = True
        tables = [read(d, resolved.reading, config.sample, config.split_seed) for d in source.data]
        if _identify(source.data, resolved)[1] != source.digest:
            raise InputError(f"{tables[0].name} changed while it was read: sweep over a copy")
        profiles = [profile(table) for table in tables]
        return training.prepare(tables, config), profiles

    key = digest(source.digest, training.data_settings(config), code, versions())
    prepared, profiles = cached(key, prepare)
    if not read_now:  # the reader's warnings hold for cached data too
        for warning in (warning for each in profiles for warning in each["warnings"]):
            _log.warning("%s", warning)
    return prepared, profiles
