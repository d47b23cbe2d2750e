"""Which flagged flows make one alert: by who sent them, to whom, and when."""

import numpy as np
import pandas as pd

QUIET_SECONDS = 3600  # a longer pause ends an alert
MANY_PEERS = 5
# A host's conversation that is this much busier than its others, and is no small part of them
# all, is no part of a scan or a flood, and would be overlooked in one.
_BUSIER, _SHARE, _FLOWS = 10, 0.1, 100

KINDS = ("conversation", "one-to-many", "many-to-one")
CONVERSATION, ONE_TO_MANY, MANY_TO_ONE = range(len(KINDS))


def group_flows(
    source: np.ndarray, destination: np.ndarray, seconds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each flow's alert, numbered from 0, and that alert's place in `KINDS`.

    Hosts are numbers, and flows are in order of time, with NaN last.
    """
    outgoing, incoming = _bursts(source, seconds), _bursts(destination, seconds)
    reached, reaching = _peers(outgoing, destination), _peers(incoming, source)
    outward = reached >= reaching
    burst = np.where(outward, outgoing, incoming + len(seconds))
    peer = np.where(outward, destination, source)
    kind = np.where(outward, ONE_TO_MANY, MANY_TO_ONE)
    kind[_peers(burst, peer) < MANY_PEERS] = CONVERSATION
    kind[_stands_out(burst, peer)] = CONVERSATION
    # Some exporters write a conversation's two directions as flows of their own.
    pair = _paired(np.minimum(source, destination), np.maximum(source, destination))
    return _bursts(np.where(kind == CONVERSATION, pair, -1 - burst), seconds), kind


def _bursts(key: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Numbers the runs of flows with one key and no long pause. Flows without times make one."""
    order = np.argsort(key, kind="stable")
    key, seconds = key[order], seconds[order]
    pause = (np.diff(seconds) > QUIET_SECONDS) | np.diff(np.isnan(seconds))
    burst = np.empty(len(key), np.int64)
    burst[order] = np.cumsum(np.r_[False, (np.diff(key) != 0) | pause])
    return burst


def _paired(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one.astype(np.int64) << 32 | other


def _peers(burst: np.ndarray, peer: np.ndarray) -> np.ndarray:
    """For each flow, how many peers its burst has."""
    return np.bincount(pd.unique(_paired(burst, peer)) >> 32)[burst]


def _stands_out(burst: np.ndarray, peer: np.ndarray) -> np.ndarray:
    pair, keys = pd.factorize(_paired(burst, peer))
    flows = pd.Series(np.bincount(pair))
    by_burst = flows.groupby(keys >> 32)
    least = np.maximum(_BUSIER * by_burst.transform("median"), _SHARE * by_burst.transform("sum"))
    return (flows >= np.maximum(least, _FLOWS)).to_numpy()[pair]
