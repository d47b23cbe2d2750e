"""Which flows a sweep trained, validated and tested on, for baselines that run elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

import sweeps.methods  # noqa: F401 (it registers the studies)
from ids.errors import InputError, unknown
from ids.flows.options import ReadOptions
from ids.flows.read import identify, read_flows
from ids.flows.split import split_flows
from ids.positions import row_index, with_index
from ids.settings import Settings
from sweeps.analysis.results import Results
from sweeps.spec.options import options_from
from sweeps.store.folder import SweepFolder


def load_split(
    sweep: str | Path, dataset: str | None = None, seed: int = 0, data: str | Path | None = None
) -> pd.DataFrame:
    """Returns the masks `train`, `validation` and `test`, and each flow's `attack` and `class`.

    Its index is that of `Model.score`. `dataset` picks one of several by name, `seed` matters only
    with several `splits`, and `data` says where the flows are if they have moved.
    """
    results = Results.read(SweepFolder.local(sweep))
    spec, digests = results.spec, results.folder.recorded().datasets
    if results.study.settings.in_sequence:
        raise InputError(f"{spec.study} splits each of its tasks, so it has no one split")
    if dataset is None and len(digests) > 1:
        raise InputError(f"name one of the sweep's datasets: {', '.join(digests)}")
    if (name := dataset or results.datasets[0]) not in digests:
        raise unknown("dataset", name, digests)
    data = spec.data[results.datasets.index(name)] if data is None else data
    reading = options_from(ReadOptions, spec.set)
    settings = options_from(Settings, {k: v for k, v in spec.set.items() if k != "method"})
    if identify(data, reading)[1] != digests[name]:
        raise InputError(f"these are not the files that the sweep read as {name}")
    table = read_flows(data, reading, sample=settings.sample, sample_seed=settings.split_seed)
    table = with_index(table, data, sampled=settings.sample < 1)
    split, labels = (
        split_flows(table, settings, repeat=seed % settings.splits),
        table.require_labels(),
    )
    parts = {
        "train": split.train,
        "validation": split.held_out[split.validation],
        "test": split.held_out[split.test],
    }
    masks = {part: np.bincount(rows, minlength=len(table)) > 0 for part, rows in parts.items()}
    attack = pd.arrays.BooleanArray(labels.attack, ~labels.known)
    return pd.DataFrame(masks | {"attack": attack, "class": labels.classes}, row_index(table))
