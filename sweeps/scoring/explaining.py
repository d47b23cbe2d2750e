"""The few features that set an alert's typical flow apart from benign traffic."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ids.evaluation.usual import Usual
from ids.flows.encode import CLIP, FeatureEncoder
from ids.flows.shared import shared_table
from ids.flows.table import Column, FlowTable
from ids.scorer import Trained

_FEATURES_LISTED = 3
_SAMPLED_FLOWS = 200  # of an alert, for its typical values
_MIDDLE_90 = 1.645  # deviations
_WIDER = 1024  # a power of two, which rounds nothing
_LEAST_RANGE = 0.5  # in deviations, or any change in a constant feature would outrank all others


def explain(trained: Trained, tables: Sequence[FlowTable], alert: np.ndarray) -> pa.Array:
    """Returns a JSON object for each alert. `alert` numbers the flows of `tables`, in order."""
    space, explained = trained.space, np.full(alert.max() + 1, "{}", object)
    parts = _samples(tables, alert)
    if space.kind == "quantities":  # these are no column of the file
        parts = [(shared_table(_unnamed(table)), own) for table, own in parts]
    for encoder in space.encoders:
        if alike := [(table, own) for table, own in parts if space.encoder_for(table) is encoder]:
            alerts, typical = _typical_flows(alike, encoder.columns)
            explained[alerts] = _descriptions(typical, encoder, trained.usual)
    return pa.ExtensionArray.from_storage(pa.json_(), pa.array(explained, pa.string()))


def _samples(tables: Sequence[FlowTable], alert: np.ndarray) -> list[tuple[FlowTable, np.ndarray]]:
    """Some flows of each alert, table by table, and their alerts."""
    chance = _SAMPLED_FLOWS / np.bincount(alert)[alert]
    drawn = np.random.default_rng(0).random(len(alert)) < chance
    starts = np.cumsum([len(table) for table in tables])[:-1]
    by_table = zip(tables, np.split(alert, starts), np.split(drawn, starts), strict=True)
    return [(table.take(np.flatnonzero(kept)), own[kept]) for table, own, kept in by_table]


def _unnamed(table: FlowTable) -> FlowTable:
    return replace(table, reading=replace(table.reading, columns={}))


def _typical_flows(
    parts: list[tuple[FlowTable, np.ndarray]], columns: Sequence[str]
) -> tuple[np.ndarray, FlowTable]:
    """The alerts among `parts`, and for each a flow of median numbers and commonest categories."""
    alerts, alert = np.unique(np.concatenate([own for _, own in parts]), return_inverse=True)
    sizes = np.bincount(alert)
    starts = sizes.cumsum() - sizes
    first, features = parts[0][0], dict[str, Column]()
    for name in columns:
        values = pd.concat([pd.Series(table.features[name]) for table, _ in parts])
        if name in first.categorical:
            same, _ = pd.factorize(alert << 32 | pd.factorize(values, use_na_sentinel=False)[0])
            chosen = values.iloc[np.lexsort((-np.bincount(same)[same], alert))[starts]]
        else:
            chosen = values.iloc[np.lexsort((values.fillna(0), alert))[starts + sizes // 2]]
        is_text = isinstance(first.features[name], pd.Categorical)
        features[name] = pd.Categorical(chosen) if is_text else chosen.to_numpy()
    return alerts, replace(first, features=features)


def _descriptions(typical: FlowTable, encoder: FeatureEncoder, usual: Usual | None) -> list[str]:
    if usual:
        bounds = np.array([usual.benign_low, usual.benign_median, usual.benign_high])
    else:  # all training flows stand in: encoded, they have mean 0 and deviation 1
        bounds = np.outer([-_MIDDLE_90, 0, _MIDDLE_90], np.ones(encoder.width))
    apart = _apartness(typical, encoder, bounds[:, : encoder.width])
    starts, start, columns = [], 0, []
    for name in encoder.columns:
        width = encoder.lookups[name].outputs.shape[1] if name in encoder.lookups else 1
        benign = _benign(encoder, name, slice(start, start + width), bounds, measured=bool(usual))
        shown = typical.reading.columns.get(name, name)
        columns.append((shown, np.asarray(typical.features[name]), benign))
        starts.append(start)
        start += width
    apart = np.maximum.reduceat(apart, starts, axis=1)

    def described(flow: int, furthest: np.ndarray) -> str:
        listed = (columns[at] for at in furthest if apart[flow, at] > 0)
        found = {name: {"value": _plain(values[flow])} | benign for name, values, benign in listed}
        return json.dumps(found, separators=(",", ":"))

    furthest = np.argsort(-apart, axis=1, kind="stable")[:, :_FEATURES_LISTED]
    return [described(flow, own) for flow, own in enumerate(furthest)]


def _apartness(typical: FlowTable, encoder: FeatureEncoder, bounds: np.ndarray) -> np.ndarray:
    """[flows, width]: positive for the features to list, and highest for the first."""
    (low, median, high), encoded = bounds, _unclipped(typical, encoder)
    least = np.finfo(np.float32).eps if encoder.encoding == "paper" else _LEAST_RANGE
    beyond = np.maximum(low - encoded, encoded - high) / np.maximum(high - low, least)
    # Where benign traffic is of many kinds, its range holds nearly everything.
    reach = np.maximum(np.where(encoded < median, median - low, high - median), least)
    past_halfway = np.abs(encoded - median) / reach - 0.5
    return np.where((beyond > 0).any(axis=1, keepdims=True), beyond, past_halfway)


def _unclipped(table: FlowTable, encoder: FeatureEncoder) -> np.ndarray:
    """Clipped, a hundred times the usual value would tie with a million times."""
    if encoder.encoding == "paper":
        return encoder.transform(table)
    encoded = replace(encoder, deviation=encoder.deviation * _WIDER).transform(table)
    return encoded * _WIDER


def _benign(
    encoder: FeatureEncoder, name: str, place: slice, bounds: np.ndarray, measured: bool
) -> dict[str, Any]:
    """The encoded `bounds` of a column in its own units, where the encoding can be undone."""
    if encoder.encoding == "paper":  # it divides each flow by its length
        return {}
    bounds, mean, deviation = bounds[:, place], encoder.mean[place], encoder.deviation[place]
    if lookup := encoder.lookups.get(name):
        if not (measured and len(lookup.values)):
            return {}
        encoded = np.clip((lookup.outputs[:-1] - mean) / deviation, -CLIP, CLIP)
        return {"benign": _plain(lookup.values[np.abs(encoded - bounds[1]).sum(axis=1).argmin()])}
    logs = (bounds.astype(np.float64) * deviation + mean).ravel()
    # A zero comes back as the rounding error of the mean.
    logs[np.abs(logs) <= 1e-6 * np.abs(mean)] = 0
    low, median, high = (_plain(x, digits=4) for x in np.copysign(np.expm1(np.abs(logs)), logs))
    return {"benign": median, "benign_range": [low, high]} if measured else {"benign": median}


def _plain(value: Any, digits: int = 7) -> str | int | float | None:
    """For JSON, which has no infinity. Features are float32, with 7 digits."""
    if isinstance(value, str):
        return value
    if not np.isfinite(value):
        return None
    number = float(f"{value:.{digits}g}")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
