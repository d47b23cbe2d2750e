"""Argus flows as `ra` prints them, with the labels of CTU-13."""

from ids.flows.formats.base import Format
from ids.flows.table import BENIGN

ARGUS = Format(
    "Argus",
    source="SrcAddr",
    destination="DstAddr",
    source_port="Sport",
    destination_port="Dport",
    time="StartTime",
    end="LastTime",
    features=(
        *("Dur", "Proto", "Dir", "State", "Flgs", "sTos", "dTos", "sTtl", "dTtl"),
        *("TotPkts", "SrcPkts", "DstPkts", "TotBytes", "SrcBytes", "DstBytes"),
        *("SIntPkt", "DIntPkt"),
    ),
    words=("Proto", "Dir", "State", "Flgs"),
    codes=("sTos", "dTos"),
    case_sensitive=("State", "Flgs"),
    other_kinds={"Proto": ("man",)},  # Argus reports on itself in management records
    address_hint="CTU-13's .binetflow files have SrcAddr and DstAddr",
    label_names={"botnet": "botnet", "background|normal|legitimate": BENIGN},
    protocol="Proto",
    shared={
        "duration_seconds": {"Dur": 1},
        "packets": {"TotPkts": 1},
        "source_packets": {"SrcPkts": 1},
        "destination_packets": {"TotPkts": 1, "SrcPkts": -1},
        "bytes": {"TotBytes": 1},
        "source_bytes": {"SrcBytes": 1},
        "destination_bytes": {"TotBytes": 1, "SrcBytes": -1},
        "source_gap_seconds": {"SIntPkt": 1e-3},
        "destination_gap_seconds": {"DIntPkt": 1e-3},
    },
    bytes_count="frame",
)
