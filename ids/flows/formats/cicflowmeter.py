"""CICFlowMeter, in the spellings of CIC-IDS2017, of CSE-CIC-IDS2018 and of later versions."""

from dataclasses import replace

from ids.flows.formats.base import IDENTIFIER, REPEAT, RESTATES_LABEL, Format

_WAYS = ("Fwd", "Bwd")
_STATISTICS = ("Mean", "Std", "Max", "Min")


def _both_ways(*templates: str) -> list[str]:
    return [template.replace("*", way) for way in _WAYS for template in templates]


CICFLOWMETER = Format(
    "CICFlowMeter",
    source="Source IP|Src IP",
    destination="Destination IP|Dst IP",
    source_port="Source Port|Src Port",
    destination_port="Destination Port|Dst Port",
    flow_id="Flow ID",
    time="Timestamp",
    time_unit=None,
    day_first=True,
    office_hours_years=(2017, 2018),
    features=(
        "Protocol",
        "Flow Duration",
        "Total Fwd Packets|Tot Fwd Pkts|Total Fwd Packet",
        "Total Backward Packets|Tot Bwd Pkts|Total Bwd Packets",
        *_both_ways(
            "Total Length of * Packets|TotLen * Pkts|Total Length of * Packet"
            "|* Packets Length Total"
        ),
        *_both_ways(*(f"* Packet Length {stat}|* Pkt Len {stat}" for stat in _STATISTICS)),
        "Flow Bytes/s|Flow Byts/s",
        "Flow Packets/s|Flow Pkts/s",
        *(f"Flow IAT {stat}" for stat in _STATISTICS),
        *_both_ways("* IAT Total|* IAT Tot", *(f"* IAT {stat}" for stat in _STATISTICS)),
        *_both_ways("* PSH Flags", "* URG Flags", "* RST Flags"),
        *_both_ways("* Header Length|* Header Len", "* Packets/s|* Pkts/s"),
        *(f"{end} Packet Length|Pkt Len {end}|Packet Length {end}" for end in ("Min", "Max")),
        *(f"Packet Length {stat}|Pkt Len {stat}" for stat in ("Mean", "Std")),
        "Packet Length Variance|Pkt Len Var",
        *(
            f"{flag} Flag Count|{flag} Flag Cnt"
            for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE")
        ),
        "CWE Flag Count|CWR Flag Count|CWR Flag Cnt",
        "Down/Up Ratio",
        "Average Packet Size|Pkt Size Avg|Avg Packet Size",
        *_both_ways(
            "Avg * Segment Size|* Seg Size Avg|* Segment Size Avg",
            "* Avg Bytes/Bulk|* Byts/b Avg|* Bytes/Bulk Avg",
            "* Avg Packets/Bulk|* Pkts/b Avg|* Packet/Bulk Avg",
            "* Avg Bulk Rate|* Blk Rate Avg|* Bulk Rate Avg",
            "Subflow * Packets|Subflow * Pkts",
            "Subflow * Bytes|Subflow * Byts",
        ),
        "Init_Win_bytes_forward|Init Fwd Win Byts|Fwd Init Win Bytes|Init Fwd Win Bytes",
        "Init_Win_bytes_backward|Init Bwd Win Byts|Bwd Init Win Bytes|Init Bwd Win Bytes",
        "act_data_pkt_fwd|Fwd Act Data Pkts|Fwd Act Data Packets",
        "min_seg_size_forward|Fwd Seg Size Min",
        *(f"{state} {stat}" for state in ("Active", "Idle") for stat in _STATISTICS),
        *("ICMP Code", "ICMP Type", "Total TCP Flow Time"),
    ),
    codes=("Protocol", "ICMP Code", "ICMP Type"),
    may_hold_times=tuple(f"Idle {stat}" for stat in _STATISTICS),
    left_out={
        "id": IDENTIFIER,
        "Fwd Header Length.1": REPEAT,
        "Attempted Category": RESTATES_LABEL,
    },
    address_hint="CIC-IDS2017's GeneratedLabelledFlows download has them, MachineLearningCVE "
    "does not; for CSE-CIC-IDS2018 take NF-CSE-CIC-IDS2018-v2",
    protocol="Protocol",
    shared={
        "duration_seconds": {"Flow Duration": 1e-6},
        "source_packets": {"Total Fwd Packets": 1},
        "destination_packets": {"Total Backward Packets": 1},
        "source_bytes": {"Total Length of Fwd Packets": 1},
        "destination_bytes": {"Total Length of Bwd Packets": 1},
        "source_gap_seconds": {"Fwd IAT Mean": 1e-6},
        "destination_gap_seconds": {"Bwd IAT Mean": 1e-6},
    },
    bytes_count="payload",
)


def _in_python(unit: str, seconds: float) -> Format:
    shared = {
        name: dict.fromkeys(terms, seconds) if name.endswith("_seconds") else terms
        for name, terms in CICFLOWMETER.shared.items()
    }
    name = f"Python cicflowmeter ({unit})"
    return replace(CICFLOWMETER, name=name, shared=shared, bytes_count="frame")


# The Python package has the Java tool's columns, but counts whole frames, and its later versions
# write seconds. Only the values tell them apart.
PYTHON_CICFLOWMETERS = {
    unit: _in_python(unit, seconds) for unit, seconds in (("seconds", 1), ("microseconds", 1e-6))
}
