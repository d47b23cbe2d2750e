"""All that a sweep starts from, checked and prepared before anything is written."""

import re
from dataclasses import dataclass
from pathlib import Path

from ids.settings import Settings
from sweeps.cache import split_off_arrays
from sweeps.datasets import Profiles, find_sources, load
from sweeps.fingerprint import code_version, digest
from sweeps.folder import SweepFolder
from sweeps.jobs import lasting
from sweeps.journal import Journal
from sweeps.mirror import MirroredFolder
from sweeps.plan import Planner
from sweeps.ray_session import cluster_address
from sweeps.resolve import Resolved, resolve
from sweeps.resources import Needs, refuse_missing_gpu
from sweeps.spec import Spec
from sweeps.studies.base import Prepared

DataKey = tuple[str, str]  # the dataset's name, and a digest of the data settings


@dataclass(frozen=True)
class Inputs:
    resolved: Resolved
    address: str | None  # of the cluster
    digests: dict[str, str]
    code: str
    folder: SweepFolder
    prepared: dict[DataKey, Prepared]
    profiles: dict[str, Profiles]
    needs: Needs

    @classmethod
    def of(cls, spec: Spec, out: Path | str | None, address: str | None) -> "Inputs":
        resolved, address = resolve(spec), cluster_address(address)
        code = code_version(plugin.source for plugin in resolved.plugins)
        if not address:
            refuse_missing_gpu(resolved.options)
        sources = find_sources(resolved)
        digests = {name: source.digest for name, source in sources.items()}
        folder = _folder(out, spec.study, digests, code)
        folder.refuse_other_results(spec.study, digests, code)

        prepared: dict[DataKey, Prepared] = {}
        profiles: dict[str, Profiles] = {}
        trial_bytes = 0
        for name, source in sources.items():
            for config in resolved.configs():
                if (key := data_key(name, config)) not in prepared:
                    prepared[key], profiles[name] = load(source, config, resolved, code)
                prepared[key].check(config)
                trial_bytes = max(trial_bytes, prepared[key].trial_bytes(config))
        sizes = [_size(data) for data in prepared.values()]
        needs = Needs(trial_bytes, max(sizes), sum(sizes))
        return cls(resolved, address, digests, code, folder, prepared, profiles, needs)

    def planner(self, journal: Journal) -> Planner:
        return Planner(self.resolved, self.digests, self.code, journal)


def data_key(dataset: str, config: Settings) -> DataKey:
    return dataset, digest(config.data_settings())


def _folder(out: Path | str | None, study: str, digests: dict[str, str], code: str) -> SweepFolder:
    if not out:
        return SweepFolder.default(study, digests, code)
    if url := re.fullmatch(r"(\w\w+)://?(.+)", str(out)):  # a Path keeps one of the slashes
        return MirroredFolder.at(f"{url[1]}://{url[2]}", study, digests, code)
    return SweepFolder(lasting(Path(out).expanduser()))


def _size(data: Prepared) -> int:
    """Bytes in Ray's object store, found without copying the arrays."""
    rest, arrays = split_off_arrays(data)
    return len(rest) + sum(map(len, arrays))
