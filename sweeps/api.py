"""The commands as Python functions. Keyword arguments are the settings of `--set`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ids import training
from ids.errors import InputError
from ids.flows import read
from ids.flows.options import ReadOptions
from ids.flows.table import FlowTable
from ids.method import SEQUENCE_METHODS, method_named
from ids.models import Model
from ids.origin import origin_of
from ids.positions import with_index
from sweeps.analysis.results import Results
from sweeps.execution.memory import Needs, refuse_too_large
from sweeps.methods import report_of
from sweeps.spec.options import options_from, refuse_unknown, setting_keys
from sweeps.spec.spec import Spec
from sweeps.spec.study import STUDIES

if TYPE_CHECKING:
    import pandas as pd

_KINDS = {"contrastive": "anomal-e", "replay": "fn-gnn"}  # `train` takes a method by its kind too


def read_flows(data: read.Data, sample: float = 1.0, **options: str) -> FlowTable:
    """From a file, folder, glob, URL or DataFrame."""
    refuse_unknown(options, setting_keys(ReadOptions))
    table = read.read_flows(data, ReadOptions(**options), sample=sample)
    return with_index(table, data, sampled=sample < 1)


def train(
    *data: read.Data | FlowTable,
    method: str = "contrastive",
    seed: int = 0,
    device: str = "cpu",
    **settings: Any,
) -> Model:
    """One configuration at one seed, in this process. Its scores are in `origin["metrics"]`."""
    is_sequence = method == "replay" or len(data) > 1 or "cut" in settings
    method = _KINDS.get(method, method)
    chosen = method_named(method, is_sequence and method in SEQUENCE_METHODS)
    kind = chosen.settings.with_parts({key: [value] for key, value in settings.items()})
    _check_device(str(device))
    if any(isinstance(each, list | tuple) for each in data):
        raise InputError("give each dataset as an argument of its own: train(*datasets, ...)")
    if len(data) != 1 and not kind.in_sequence:
        raise InputError(f"the {method} method trains on one dataset, not {len(data)}")
    controls = {study.control_key for study in STUDIES.values()}
    keys = [key for key in setting_keys(kind, ReadOptions) if key not in controls]
    refuse_unknown(settings, keys)
    values = {key: [value] for key, value in (settings | {"method": method}).items()}
    config, reading = options_from(kind, values), options_from(ReadOptions, values)
    if config.sample < 1 and any(isinstance(each, FlowTable) for each in data):
        raise InputError("flows are sampled as they are read: give `sample` to read_flows")
    for table in (each for each in data if isinstance(each, FlowTable)):
        if late := sorted(dict(reading.given.items() - table.options.given.items())):
            raise InputError(f"{table.name} has been read already: give `{late[0]}` to read_flows")
    tables = [
        each
        if isinstance(each, FlowTable)
        else read.read_flows(each, reading, sample=config.sample, sample_seed=config.split_seed)
        for each in data
    ]
    prepared = training.prepare(tables, config)
    chosen.check(split := training.split_for(prepared), config)
    refuse_too_large(Needs(chosen.trial_bytes(split, config), dataset=0, shared=0))
    (result,) = training.train(prepared, config, [seed], device)
    if result.with_model is None:
        raise InputError(f"training {result.failure}")
    result = result.with_model()
    assert result.model is not None
    dataset = " then ".join(table.name for table in tables)
    simulated = any(table.simulated for table in tables)
    origin = origin_of(result, dataset, simulated, asdict(tables[-1].options), tables[-1].format)
    return replace(Model.of(result.model), origin=origin)


def run_sweep(
    study: str | Path,
    *data: str | Path,
    out: str | Path | None = None,
    preset: str | None = None,
    plugins: Iterable[str | Path] = (),
    test: Sequence[str | Path] | str | Path = (),
    address: str | None = None,
    tracking_uri: str | None = None,
    **settings: Any,
) -> Results:
    """`sweeps run`: `study` is a name or a spec file, and a list of values is an axis."""
    from sweeps import sweep

    spec = Spec.asked(study, data, preset, settings, plugins, test)
    return sweep.run_sweep(spec, out, address, tracking_uri)


def show_results(sweep: Results) -> None:
    """Prints what `sweeps run` ends with."""
    from sweeps.report.terminal import show

    show(report_of(sweep))


def load_results(
    *sweeps: str | Path, tracking_uri: str | None = None, by: str | Sequence[str] = ()
) -> "pd.DataFrame":
    """The rows of results.csv after `sweep` and `study`, or with `by` means over the seeds.

    `sweeps` are folders or, given a `tracking_uri`, names in MLflow. None is all of MLflow's.
    """
    from sweeps.tracking import loading

    return loading.load_results(*sweeps, tracking_uri=tracking_uri, by=by)


def _check_device(device: str) -> None:
    import torch

    kind, _, number = device.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise InputError(f"device must be cpu or cuda, not {device!r}")
    if kind == "cuda" and (
        not torch.cuda.is_available() or int(number or 0) >= torch.cuda.device_count()
    ):
        raise InputError(f"device={device} is set, but PyTorch finds no such GPU on this machine")
