"""What a flow table holds, and what in it could flatter a detector."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ids.flows.table import UNLABELLED, Column, FlowTable, Hosts
from ids.seeding import derive_seed

GIVEAWAY = 0.9  # the balanced accuracy from which one column is said to give the label away
_FLOWS_A_LABEL = 50_000
_FEWEST_A_LABEL = 20
_BINS = 128
_BLOCK_ROWS = 1 << 15
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def profile(table: FlowTable) -> dict[str, Any]:
    """Ready for JSON. Counts are exact; giveaways are judged on a sample of each label."""
    hosts, labels = table.hosts, table.labels
    classes = {} if labels is None else labels.classes.value_counts().to_dict()
    reading = asdict(table.reading)
    return {
        "name": table.name,
        "format": table.format,
        "digest": table.digest,
        "simulated": table.simulated,
        "flows": len(table),
        "hosts": len(hosts.names) if hosts else 0,
        "pairs": _pairs(hosts) if hosts else 0,
        "attacks": int(labels.attack.sum()) if labels else None,
        "unlabelled": classes.pop(UNLABELLED, 0) if labels else len(table),
        "classes": dict(sorted(classes.items(), key=lambda item: -item[1])),
        "features": list(table.features),
        "categorical": [name for name in table.features if name in table.categorical],
        "cells_repaired": sum(sum(cells.values()) for cells in reading["repairs"].values()),
        "duplicate_share": _duplicate_share(table),
        "giveaways": _giveaways(table),
        **reading,
        "address_hint": "" if hosts else reading["address_hint"],
    }


def _distinct(keys: np.ndarray) -> int:
    keys.sort()  # several times faster than `np.unique`, and in place
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _pairs(hosts: Hosts) -> int:
    """Distinct (source, destination) pairs."""
    return _distinct(hosts.source.astype(np.int64) * len(hosts.names) + hosts.destination)


def _duplicate_share(table: FlowTable) -> float:
    """Flows that repeat an earlier one's features, hosts and class."""
    columns: list[Column] = list(table.features.values())
    columns += [table.hosts.source, table.hosts.destination] if table.hosts else []
    columns += [table.labels.classes] if table.labels else []
    bits = [c.codes if isinstance(c, pd.Categorical) else c.view(f"u{c.itemsize}") for c in columns]
    hashes = np.zeros(len(table), np.uint64)
    for start in range(0, len(table), _BLOCK_ROWS):
        block = hashes[start : start + _BLOCK_ROWS]
        for column in bits:
            block ^= column[start : start + _BLOCK_ROWS].astype(np.uint64)
            block *= _MIXER
            block ^= block >> np.uint64(32)
    return 1 - _distinct(hashes) / len(table)


def _giveaways(table: FlowTable) -> list[dict[str, Any]]:
    if table.labels is None:
        return []
    rng = np.random.default_rng(derive_seed("giveaways"))
    sides = [np.flatnonzero(side) for side in (table.labels.benign, table.labels.attack)]
    if min(map(len, sides)) < _FEWEST_A_LABEL:
        return []
    drawn = [rng.choice(rows, min(len(rows), _FLOWS_A_LABEL), replace=False) for rows in sides]
    rows = np.concatenate(drawn)
    attack = table.labels.attack[rows]

    scores = {
        ("feature", name): _accuracy(_bins(column[rows], name in table.categorical, attack), attack)
        for name, column in table.features.items()
    }
    if table.time is not None:
        scores["time", "start time"] = _accuracy(_bins(table.time[rows], False, attack), attack)
    if hosts := table.hosts:
        for side, host in (
            ("source", hosts.source[rows]),
            ("destination", hosts.destination[rows]),
        ):
            lean = _lean(host, attack, len(hosts.names))
            if (alone := (1 + lean.max()) / 2) >= GIVEAWAY:
                scores["host", f"{side} {hosts.names[lean.argmax()]}"] = alone
            else:
                scores["hosts", f"{side} address"] = _accuracy(host, attack)
    return [
        {"kind": kind, "name": name, "balanced_accuracy": round(float(score), 4)}
        for (kind, name), score in sorted(scores.items(), key=lambda item: -item[1])
        if score >= GIVEAWAY
    ]


def _bins(column: Column, categorical: bool, attack: np.ndarray) -> np.ndarray:
    if categorical:
        return pd.factorize(column, use_na_sentinel=False)[0]
    # Each label places its own edges, or a rare one would fall into a single bin. They come from
    # the flows that the rule is learnt from, several to a bin, so no judged flow shapes them.
    values = np.asarray(column)
    edges = []
    for label in (False, True):
        ranked = np.sort(values[::2][attack[::2] == label])
        places = np.linspace(0, len(ranked) - 1, min(_BINS, len(ranked) // 4))
        edges.append(ranked[places.astype(int)])
    cuts = np.unique(np.concatenate(edges))
    return np.searchsorted(cuts, values) + np.searchsorted(cuts, values, side="right")


def _lean(bins: np.ndarray, attack: np.ndarray, size: int) -> np.ndarray:
    """Each bin's share of the attacks, less its share of the benign flows."""
    attacks, benign = (np.bincount(bins[side], minlength=size) for side in (attack, ~attack))
    return attacks / attacks.sum() - benign / benign.sum()


def _accuracy(bins: np.ndarray, attack: np.ndarray) -> float:
    """Balanced accuracy, on every other flow, of a rule by bins learnt from the rest."""
    lean = _lean(bins[::2], attack[::2], bins.max() + 1)
    flagged, truth = lean[bins[1::2]] > 0, attack[1::2]
    return float(flagged[truth].mean() + (~flagged[~truth]).mean()) / 2
