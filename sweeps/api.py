"""The commands as Python functions. Keyword arguments are the settings of `--set`."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ids.errors import InputError, unknown
from ids.flows import read
from ids.flows.options import ReadOptions
from ids.flows.table import FlowTable
from ids.models import Model
from sweeps.options import options_from, refuse_unknown, setting_keys
from sweeps.results import Results
from sweeps.spec import Spec
from sweeps.studies.contrastive import CONTRASTIVE
from sweeps.studies.replay import REPLAY

_METHODS = {"contrastive": CONTRASTIVE, "replay": REPLAY}


def read_flows(data: read.Data, sample: float = 1.0, **options: str) -> FlowTable:
    """From a file, folder, glob, URL or DataFrame."""
    refuse_unknown(options, setting_keys(ReadOptions))
    return read.read_flows(data, ReadOptions(**options), sample=sample)


def train(
    *data: read.Data | FlowTable,
    method: str = "contrastive",
    seed: int = 0,
    device: str = "cpu",
    **settings: Any,
) -> Model:
    """One configuration at one seed, in this process. Its scores are in `origin["metrics"]`."""
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    chosen = _METHODS[method]
    if any(isinstance(each, list | tuple) for each in data):
        raise InputError("give each dataset as an argument of its own: train(*datasets, ...)")
    if len(data) != 1 and not chosen.in_sequence:
        raise InputError(f"the {method} method trains on one dataset, not {len(data)}")
    keys = [key for key in setting_keys(chosen.config, ReadOptions) if key != chosen.control_key]
    refuse_unknown(settings, keys)
    values = {key: [value] for key, value in settings.items()}
    config, reading = options_from(chosen.config, values), options_from(ReadOptions, values)
    if config.sample < 1 and any(isinstance(each, FlowTable) for each in data):
        raise InputError("flows are sampled as they are read: give `sample` to read_flows")
    tables = [
        each
        if isinstance(each, FlowTable)
        else read.read_flows(each, reading, sample=config.sample, sample_seed=config.split_seed)
        for each in data
    ]
    prepared = chosen.prepare(tables, config)
    (result,) = resolve_name(chosen.trainer)(prepared, config, [seed], device, keep_model=True)
    if result.failure:
        raise InputError(f"training {result.failure}")
    origin = {
        "dataset": " then ".join(table.name for table in tables),
        "simulated": any(table.simulated for table in tables),
        "reading": asdict(reading),
        **{key: getattr(result, key) for key in ("seed", "metrics", "details")},
    }
    return replace(Model.of(result.model), origin=origin)


def run_sweep(
    study: str | Path,
    *data: str | Path,
    out: str | Path | None = None,
    preset: str | None = None,
    plugins: Iterable[str | Path] = (),
    address: str | None = None,
    tracking_uri: str | None = None,
    **settings: Any,
) -> Results:
    """`sweeps run`: `study` is a name or a spec file, and a list of values is an axis."""
    from sweeps import sweep

    spec = Spec.asked(study, data, preset, settings, plugins)
    return sweep.run_sweep(spec, out, address, tracking_uri)
