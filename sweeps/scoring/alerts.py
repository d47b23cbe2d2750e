"""Alerts: the flagged flows of all the scored files, grouped and described."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ids.flows.table import FlowTable
from ids.scorer import Trained
from sweeps.scoring.explaining import explain
from sweeps.scoring.grouping import CONVERSATION, KINDS, MANY_TO_ONE, ONE_TO_MANY, group_flows
from sweeps.scoring.schemas import ALERTS, score_rows

_LISTED = 5  # peers and ports


class Alerts:
    """Keeps only the flagged flows of each file, so that an alert can span several."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self._rows: list[pa.Table] = []
        self._tables: list[FlowTable] = []

    def add(self, table: FlowTable, scores: np.ndarray, flagged: np.ndarray) -> None:
        if len(flows := np.flatnonzero(flagged)):
            self._rows.append(score_rows(table, scores, flagged, flows))
            self._tables.append(table.take(flows))

    def table(self) -> pa.Table:
        """Returns the alerts, with the highest score first, and among equals the most flows."""
        if not self._rows:
            return ALERTS.empty_table()
        rows = pa.concat_tables(self._rows)
        flows, names = _grouped(rows)
        by_alert = flows.groupby("alert")
        first, worst = by_alert.first(), rows.take(by_alert["score"].idxmax().to_numpy())
        kind = first["kind"].to_numpy()
        peer = flows["source"].where(flows["kind"] == MANY_TO_ONE, flows["destination"])
        peer_count, peers = _commonest(flows["alert"], peer.where(flows["kind"] != CONVERSATION))
        port_count, ports = _commonest(flows["alert"], flows["port"])
        columns = {
            "kind": pa.array(KINDS).take(kind),
            "time": pa.array(first["time"]),
            "last_time": pa.array(by_alert["time"].max()),
            "source": names.take(pa.array(first["source"].to_numpy(), mask=kind == MANY_TO_ONE)),
            "destination": names.take(
                pa.array(first["destination"].to_numpy(), mask=kind == ONE_TO_MANY)
            ),
            "flows": by_alert.size().to_numpy(),
            "peer_count": peer_count,
            "peers": pa.ListArray.from_arrays(
                peers.offsets, names.take(peers.values), mask=peers.is_null()
            ),
            "port_count": port_count,
            "ports": ports,
            "features": explain(
                self._trained, self._tables, flows["alert"].sort_index().to_numpy()
            ),
            **{name: worst[name] for name in ("score", "file", "row", "flow_id")},
        }
        alerts = pa.table(columns).select(ALERTS.names).cast(ALERTS)
        return alerts.sort_by([("score", "descending"), ("flows", "descending")])


def _grouped(rows: pa.Table) -> tuple[pd.DataFrame, pa.Array]:
    """The flows in order of time, each with its alert, and the names of their numbered hosts."""
    ends = pa.chunked_array([*rows["source"].chunks, *rows["destination"].chunks])
    hosts = ends.dictionary_encode(null_encoding="encode").combine_chunks()
    source, destination = hosts.indices.to_numpy().reshape(2, -1)
    flows = rows.select(["score", "time", "destination_port"]).to_pandas()
    flows = flows.rename(columns={"destination_port": "port"})
    flows = flows.assign(source=source, destination=destination).sort_values("time", kind="stable")
    seconds = (flows["time"] - pd.Timestamp(0, tz="UTC").as_unit("us")).dt.total_seconds()
    flows["alert"], flows["kind"] = group_flows(
        flows["source"].to_numpy(), flows["destination"].to_numpy(), seconds.to_numpy()
    )
    return flows, hosts.dictionary


def _commonest(alert: pd.Series, values: pd.Series) -> tuple[pa.Array, pa.ListArray]:
    """For each alert, how many distinct `values` it has, and the commonest. Null if it has none."""
    counts = pd.DataFrame({"alert": alert, "value": values}).value_counts(sort=False)
    counts = counts.reset_index().sort_values(["alert", "count"], ascending=[True, False])
    distinct = np.bincount(counts["alert"], minlength=alert.max() + 1)
    listed = counts.groupby("alert").head(_LISTED)["value"].to_numpy(np.int32)
    offsets = np.r_[0, np.minimum(distinct, _LISTED).cumsum()]
    none = distinct == 0
    return pa.array(distinct, mask=none), pa.ListArray.from_arrays(
        offsets, listed, mask=pa.array(none)
    )
