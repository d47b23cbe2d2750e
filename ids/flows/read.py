"""From a file or DataFrame to a flow table."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from ids.errors import InputError
from ids.flows.formats import recognise
from ids.flows.formats.base import column_key, spelling_keys
from ids.flows.options import ReadOptions
from ids.flows.simulate import SIMULATED
from ids.flows.table import BENIGN, Column, FlowTable, Hosts, Labels

Data = str | Path | pd.DataFrame
_DEFAULTS = ReadOptions()


def identify(data: Data, options: ReadOptions = _DEFAULTS) -> tuple[str, str]:
    if isinstance(data, pd.DataFrame):
        name, content = "flows", pd.util.hash_pandas_object(data).to_numpy().tobytes()
    else:
        name, content = Path(data).name.split(".")[0], Path(data).read_bytes()
    return name, xxhash.xxh3_128_hexdigest(content + repr(options).encode())


def read_flows(
    data: Data,
    options: ReadOptions = _DEFAULTS,
    *,
    sample: float = 1.0,
    sample_seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> FlowTable:
    name, digest = identify(data, options)
    frame = data if isinstance(data, pd.DataFrame) else pd.read_csv(data, low_memory=False)
    frame = frame[np.random.default_rng(sample_seed).random(len(frame)) < sample]
    form = recognise(list(frame))
    if form is None:
        raise InputError(f"{name} is in no known format")
    by_key = {column_key(column): frame[column] for column in frame}

    def find(spellings: str) -> pd.Series:
        return next((by_key[key] for key in spelling_keys(spellings) if key in by_key), None)

    features: dict[str, Column] = {
        feature: pd.Categorical(by_key[key])
        if feature in form.words
        else pd.to_numeric(by_key[key], errors="coerce").to_numpy(np.float32)
        for key, feature in form.feature_names.items()
        if key in by_key
    }
    addresses = pd.concat([find(form.source), find(form.destination)]).astype(str)
    codes, names = pd.factorize(addresses, sort=True)
    label, classes, time = find(form.label), find(form.attack_class), find(form.time)
    labels = None
    if label is not None:
        attack = ~label.astype(str).isin(["0", "BENIGN"]).to_numpy()
        classes = (label if classes is None else classes).astype(str).str.strip().str.lower()
        labels = Labels(attack, pd.Categorical(classes.where(attack, BENIGN)))
    return FlowTable(
        name,
        form.name,
        digest,
        features,
        frozenset(form.words + form.codes) & set(features),
        Hosts(np.asarray(names), *np.split(codes.astype(np.int32), 2)),
        labels,
        time.to_numpy() * form.time_unit if time is not None and form.time_unit else None,
        simulated="Dataset" in frame and bool((frame["Dataset"] == SIMULATED).any()),
    )
