"""The columns of scores, alerts and drift. They are the same for any input, an empty log too."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ids.flows.table import FlowTable

_TIME = pa.timestamp("us", "UTC")
_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800  # in seconds

SCORES = pa.schema(
    {
        "score": pa.float64(),
        "attack": pa.int8(),
        "file": pa.string(),
        "row": pa.int64(),
        "time": _TIME,
        "source": pa.string(),
        "source_port": pa.int32(),
        "destination": pa.string(),
        "destination_port": pa.int32(),
        "flow_id": pa.string(),
    }
)
SCORES_AND_CLASSES = SCORES.append(pa.field("class", pa.string()))  # of a model that names them
ALERTS = pa.schema(
    {
        "score": pa.float64(),
        "kind": pa.string(),
        "time": _TIME,
        "last_time": _TIME,
        "source": pa.string(),
        "destination": pa.string(),
        "flows": pa.int64(),
        "peer_count": pa.int64(),
        "peers": pa.list_(pa.string()),
        "port_count": pa.int64(),
        "ports": pa.list_(pa.int32()),
        "features": pa.json_(),
        "file": pa.string(),
        "row": pa.int64(),
        "flow_id": pa.string(),
    }
)
DRIFT = pa.schema(
    {
        "file": pa.string(),
        "drift": pa.bool_(),
        "flows": pa.int64(),
        "flagged": pa.int64(),
        "changes": pa.json_(),
    }
)


def score_rows(
    table: FlowTable,
    scores: np.ndarray,
    flagged: np.ndarray,
    flows: slice | np.ndarray,
    classes: pd.Categorical | None = None,
) -> pa.Table:
    """Returns these `flows` of the table, with the columns of `SCORES`, and `classes` if any."""
    assert table.places is not None
    files, hosts = table.places.files, table.hosts
    columns = {
        "score": scores[flows],
        "attack": flagged[flows].view(np.int8),
        "file": _texts(files.categories.to_numpy(), files.codes[flows]),
        "row": table.places.rows[flows],
        **{name: column[flows] for name, column in table.identifiers.items()},
    }
    if table.time is not None:
        seconds = table.time[flows]
        known = (seconds >= _YEAR_1) & (seconds < _YEAR_10000)
        microseconds = (np.where(known, seconds, 0) * 1e6).round().astype(np.int64)
        columns["time"] = pa.array(microseconds, _TIME, mask=~known)
    if hosts:
        columns["source"] = _texts(hosts.names, hosts.source[flows])
        columns["destination"] = _texts(hosts.names, hosts.destination[flows])
    absent = pa.nulls(len(columns["score"]))
    schema = SCORES if classes is None else SCORES_AND_CLASSES
    if classes is not None:
        columns["class"] = _texts(classes.categories.to_numpy(), classes.codes[flows])
    return pa.table({name: columns.get(name, absent) for name in schema.names}).cast(schema)


def _texts(values: np.ndarray, codes: np.ndarray) -> pa.Array:
    return pa.array(values, pa.string()).take(codes)
