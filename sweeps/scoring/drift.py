"""The drift notice: what moved in a scored file, for people and for programs."""

import json
from dataclasses import asdict

import numpy as np
import pyarrow as pa

from ids.evaluation.drift import Change
from ids.flows.table import FlowTable
from sweeps.scoring.schemas import DRIFT

_NAMED = 3
# `fit` would learn an attack that is under way as normal, so it is never the advice.
_ADVICE = (
    "The cause may be an attack or a change in benign traffic, so keep this model, and read its "
    "alerts first. Then label some of these flows, and sweep on them again."
)


def notice(changes: list[Change], flagged: np.ndarray) -> list[str]:
    if not changes:
        return []
    moved = [
        f"{flagged.mean():.1%} of the flows are flagged, {100 * c.moved:.1f} points {c.direction} "
        "than in any known traffic"
        for c in changes
        if c.kind == "alerts"
    ]
    features = [change for change in changes if change.kind == "feature"]
    moved += [f"{c.name} has moved in {c.moved:.0%} of {c.among}" for c in features[:_NAMED]]
    if len(features) > _NAMED:
        moved.append(f"{len(features) - _NAMED} more of the features moved too")
    return [f"Drift: this traffic has left what the model knows: {'; '.join(moved)}.", _ADVICE]


def drift_row(table: FlowTable, name: str, changes: list[Change], flagged: np.ndarray) -> pa.Table:
    row = {"file": name, "drift": bool(changes), "flows": len(table), "flagged": int(flagged.sum())}
    row["changes"] = json.dumps([asdict(change) for change in changes])
    return pa.Table.from_pylist([row]).cast(DRIFT)
