"""All that a sweep starts from, checked and prepared before anything is written."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ids.errors import InputError
from ids.flows.table import FlowTable
from ids.method import method_of
from ids.settings import Settings
from ids.training import data_settings, split_for
from ids.urls import as_typed, is_url
from sweeps.console import say
from sweeps.data.datasets import Loader, Profiles, Source, find_sources
from sweeps.data.disk_cache import split_off_arrays
from sweeps.data.later_files import quantities_needed, read_test_files
from sweeps.execution.memory import Needs, refuse_too_large
from sweeps.execution.ray_session import cluster_address, importing_ray
from sweeps.execution.resources import refuse_missing_gpu
from sweeps.planning.planner import Planner
from sweeps.spec.resolve import Resolved, resolve
from sweeps.spec.spec import Spec
from sweeps.store.fingerprint import code_version, digest
from sweeps.store.folder import OWN_NAMES, SweepFolder, refuse_a_sweeps_own
from sweeps.store.journal import Journal
from sweeps.store.locations import lasting, refuse_among_flows
from sweeps.store.s3 import S3Folder

DataKey = tuple[str, str]  # the dataset's name, and a digest of the data settings


@dataclass(frozen=True)
class Inputs:
    resolved: Resolved
    address: str | None  # of the cluster
    digests: dict[str, str]
    code: str
    folder: SweepFolder
    prepared: dict[DataKey, Any]
    profiles: dict[str, Profiles]
    needs: Needs
    tests: list[FlowTable]

    @classmethod
    def of(cls, spec: Spec, out: Path | str | None, address: str | None) -> "Inputs":
        with importing_ray(address):  # as a plug-in may
            resolved = resolve(spec)
        if resolved.options.executor == "ray":
            address = cluster_address(address)
        elif address:
            raise InputError("executor=in-process runs no trial on a cluster: leave --address out")
        code = code_version(plugin.source for plugin in resolved.plugins)
        if not address:
            refuse_missing_gpu(resolved.options)
        sources = find_sources(resolved)
        digests = {name: source.digest for name, source in sources.items()}
        folder = _folder(out, spec.study, digests, code)
        refuse_a_sweeps_own("--out", folder.path)
        for name in OWN_NAMES:
            refuse_among_flows("--out", folder.path / name, [*spec.data, *spec.test])
        folder.refuse_other_results(spec.study, digests, code)

        tests = read_test_files(resolved.spec.test, resolved.reading)
        prepared, profiles, trial_bytes = _prepare(resolved, sources, code)
        if quantities := _quantities_for(tests, prepared, profiles):
            say("A test file has other columns, so the models learn the shared quantities.")
            given = spec.set | {"quantities": [quantities]}
            resolved = resolve(spec.model_copy(update={"set": given}))
            prepared, profiles, trial_bytes = _prepare(resolved, sources, code)
            if _quantities_for(tests, prepared, profiles):
                raise InputError(f"these settings cannot read a test file of {tests[0].format}")
        sizes = [_size(data) for data in prepared.values()]
        needs = Needs(trial_bytes, max(sizes), sum(sizes))
        if not address:
            refuse_too_large(needs)
        return cls(resolved, address, digests, code, folder, prepared, profiles, needs, tests)

    def planner(self, journal: Journal) -> Planner:
        return Planner(self.resolved, self.digests, self.code, journal)


def data_key(dataset: str, config: Settings) -> DataKey:
    return dataset, digest(data_settings(config))


def _prepare(
    resolved: Resolved, sources: dict[str, Source], code: str
) -> tuple[dict[DataKey, Any], dict[str, Profiles], int]:
    """The prepared data, each dataset's profiles, and the bytes of the largest trial."""
    prepared: dict[DataKey, Any] = {}
    profiles: dict[str, Profiles] = {}
    trial_bytes = 0
    for name, source in sources.items():
        loader = Loader(source, resolved, code)
        for config in _with_own_method(resolved):
            if (key := data_key(name, config)) not in prepared:
                prepared[key], profiles[name] = loader.load(config)
            method, data = method_of(config), split_for(prepared[key])
            method.check(data, config)
            trial_bytes = max(trial_bytes, method.trial_bytes(data, config))
    return prepared, profiles, trial_bytes


def _quantities_for(
    tests: list[FlowTable],
    prepared: dict[DataKey, Any],
    profiles: dict[str, Profiles],
) -> str:
    if all(profile["hosts"] for each in profiles.values() for profile in each):
        for table in tests:
            table.require_hosts()
    needed = (
        quantities_needed(tests, split_for(data).space, {p["format"] for p in profiles[name]})
        for (name, _), data in prepared.items()
    )
    return next(filter(None, needed), "")


def _with_own_method(resolved: Resolved) -> Iterator[Settings]:
    """Another method's baseline needs data too."""
    for config in resolved.configs():
        yield from dict.fromkeys([config, resolved.of_own_method(config)])


def _folder(out: Path | str | None, study: str, digests: dict[str, str], code: str) -> SweepFolder:
    if not out:
        return SweepFolder.default(study, digests, code)
    if is_url(url := as_typed(out)):
        return S3Folder.at(url, study, digests, code)
    return SweepFolder(lasting(Path(out)))


def _size(data: Any) -> int:
    """Bytes in Ray's object store, found without copying the arrays."""
    rest, arrays = split_off_arrays(data)
    return len(rest) + sum(map(len, arrays))
