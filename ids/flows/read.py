"""From a file or DataFrame to a flow table."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from ids.errors import InputError
from ids.flows.formats import FORMATS
from ids.flows.simulate import SIMULATED
from ids.flows.table import BENIGN, Column, FlowTable, Hosts, Labels


def read_flows(data: str | Path | pd.DataFrame) -> FlowTable:
    if isinstance(data, pd.DataFrame):
        name, frame = "flows", data
    else:
        name, frame = Path(data).name.split(".")[0], pd.read_csv(data, low_memory=False)
    form = next((form for form in FORMATS if form.source in frame), None)
    if form is None:
        raise InputError(f"{name} is in no known format")
    time_column, unit = form.time
    apart = {form.source, form.destination, form.label, form.attack_class, time_column}
    features: dict[str, Column] = {
        column: pd.Categorical(frame[column])
        if column in form.categorical and frame[column].dtype == "str"
        else pd.to_numeric(frame[column], errors="coerce").to_numpy(np.float32)
        for column in frame.columns.drop([*apart, *form.left_out], errors="ignore")
    }
    codes, names = pd.factorize(pd.concat([frame[form.source], frame[form.destination]]))
    attack = frame[form.label].to_numpy(bool)
    return FlowTable(
        name,
        form.name,
        hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest(),
        features,
        frozenset(form.categorical) & set(features),
        Hosts(np.asarray(names), *np.split(codes.astype(np.int32), 2)),
        Labels(attack, pd.Categorical(frame[form.attack_class].str.strip().where(attack, BENIGN))),
        frame[time_column].to_numpy() * unit if time_column in frame else None,
        simulated="Dataset" in frame and bool((frame["Dataset"] == SIMULATED).any()),
    )
