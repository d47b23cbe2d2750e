"""Reading one DATA for a command, with a progress bar."""

from collections.abc import Iterable
from pathlib import Path

from ids.flows.options import ReadOptions
from ids.flows.read import read_flows
from ids.flows.table import FlowTable
from ids.urls import clean_url
from sweeps.console import reading_progress
from sweeps.spec.options import options_from, parse_assignments, refuse_unknown, setting_keys


def read(data: str, options: ReadOptions, sample: float = 1.0, sample_seed: int = 0) -> FlowTable:
    with reading_progress(Path(clean_url(data)).name) as progress:
        return read_flows(data, options, sample=sample, sample_seed=sample_seed, progress=progress)


def reading_settings(assignments: Iterable[str]) -> dict[str, str]:
    """From the `--set` options of a command that takes only those of reading."""
    settings = parse_assignments(assignments)
    refuse_unknown(settings, setting_keys(ReadOptions))
    options = options_from(ReadOptions, settings)
    return {key: getattr(options, key) for key in settings}


def read_with_settings(data: str, assignments: Iterable[str]) -> FlowTable:
    return read(data, ReadOptions(**reading_settings(assignments)))
