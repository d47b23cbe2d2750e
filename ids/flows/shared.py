"""The quantities that formats have in common, in the same units, so that one model reads all."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ids.errors import InputError
from ids.flows.formats import FORMATS, OTHER
from ids.flows.formats.base import Format
from ids.flows.table import Column, FlowTable

# Bytes are those of IP packets, headers included. A gap is the mean time between packets.
QUANTITIES = (
    "duration_seconds",
    *("packets", "source_packets", "destination_packets"),
    *("bytes", "source_bytes", "destination_bytes"),
    *("packet_bytes", "source_packet_bytes", "destination_packet_bytes"),
    *("gap_seconds", "source_gap_seconds", "destination_gap_seconds"),
)
PROTOCOLS = ("tcp", "udp", "other")  # CICFlowMeter tells no others apart
_PROTOCOL_CODES = {"tcp": 0, "6": 0, "udp": 1, "17": 1}
_HEADER_BYTES = np.array([40, 28, 20], np.float32)  # IPv4 and transport, without options
_ETHERNET_BYTES = 14
_LONGEST_WRAPPED_SECONDS = 150  # the exporter ends a flow after two minutes
_SIDES = ("source_", "destination_")


def shared_table(table: FlowTable) -> FlowTable:
    """The same flows with only the shared quantities that their format has."""
    form = FORMATS.get(table.format, OTHER)
    found = _declared(table, form)
    protocol = _protocol(table.features.get(form.protocol, table.features.get("protocol")))
    for quantity in ("packets", "bytes"):
        if form.one_way and (sent := found.get(f"source_{quantity}")) is not None:
            found.setdefault(f"destination_{quantity}", np.zeros_like(sent))
    _add_total(found, "packets")
    if "bytes" not in table.features:  # else it is a shared table already
        _count_ip_bytes(found, form, protocol)
    _add_total(found, "bytes")
    for side in ("", *_SIDES):
        if {f"{side}bytes", f"{side}packets"} <= found.keys():
            found[f"{side}packet_bytes"] = _mean(found[f"{side}bytes"], found[f"{side}packets"])
    if {"duration_seconds", "packets"} <= found.keys():
        found["gap_seconds"] = _mean(found["duration_seconds"], found["packets"] - 1)

    features: dict[str, Column] = {name: found[name] for name in QUANTITIES if name in found}
    if not features:
        raise InputError(
            f"{table.name} has none of the shared quantities: name its columns duration_seconds, "
            "source_packets, destination_packets, source_bytes and destination_bytes"
        )
    if protocol is not None:
        features["protocol"] = protocol
    categorical = frozenset({"protocol"} & features.keys())
    return replace(table, features=features, categorical=categorical)


def _declared(table: FlowTable, form: Format) -> dict[str, np.ndarray]:
    """What the format declares, and the features that already have a shared name."""
    numbers = {name: c for name, c in table.features.items() if isinstance(c, np.ndarray)}
    found = {name: numbers[name] for name in QUANTITIES if name in numbers}
    for name, terms in form.shared.items():
        if terms.keys() <= numbers.keys():
            total = sum(numbers[term].astype(np.float64) * terms[term] for term in terms)
            if name == "duration_seconds" and form.duration_wraps_at:
                total = _unwrapped(np.asarray(total), form.duration_wraps_at)
            # Zeek leaves the duration of one packet unset, and CICFlowMeter's can be negative.
            found[name] = np.fmax(total, 0).astype(np.float32)
    return found


def _unwrapped(seconds: np.ndarray, wrap: float) -> np.ndarray:
    short_of_wrap = (wrap - seconds).round(3)
    wrapped = (short_of_wrap >= 0) & (short_of_wrap < _LONGEST_WRAPPED_SECONDS)
    return np.where(wrapped, short_of_wrap, seconds)


def _protocol(column: Column | None) -> pd.Categorical | None:
    if column is None:
        return None
    codes, values = pd.factorize(column, use_na_sentinel=False)
    other = PROTOCOLS.index("other")
    known = [_PROTOCOL_CODES.get(str(value).removesuffix(".0"), other) for value in values]
    return pd.Categorical.from_codes(np.array(known, np.int8)[codes], PROTOCOLS)


def _count_ip_bytes(
    found: dict[str, np.ndarray], form: Format, protocol: pd.Categorical | None
) -> None:
    if form.bytes_count == "ip":
        return
    headers = _HEADER_BYTES[0 if protocol is None else protocol.codes]
    per_packet = headers if form.bytes_count == "payload" else -_ETHERNET_BYTES
    total = found.pop("bytes", None)
    counted = {side: found.pop(f"{side}bytes") for side in _SIDES if f"{side}bytes" in found}
    for side, size in counted.items():
        if f"{side}packets" in found:
            found[f"{side}bytes"] = np.fmax(size + per_packet * found[f"{side}packets"], 0)
        elif "packets" in found and len(counted) == len(_SIDES):
            # CTU-13 counts packets both ways together, so they are dealt out by bytes.
            packets = found["packets"] * _mean(size, np.add(*counted.values()))
            found[f"{side}bytes"] = np.fmax(size + per_packet * packets, 0)
    if total is not None and "packets" in found and len(counted) < len(_SIDES):
        found["bytes"] = np.fmax(total + per_packet * found["packets"], 0)


def _add_total(found: dict[str, np.ndarray], quantity: str) -> None:
    sides = [found.get(side + quantity) for side in _SIDES]
    if sides[0] is not None and sides[1] is not None:
        found.setdefault(quantity, sides[0] + sides[1])


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.zeros_like(total), where=count > 0)
