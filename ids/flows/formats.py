"""File formats, declared as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    name: str
    source: str
    destination: str
    label: str
    attack_class: str
    time: tuple[str, float]  # the column, and seconds in one of its units
    left_out: tuple[str, ...]
    categorical: tuple[str, ...]


FORMATS = (
    Format(
        "NetFlow",
        "IPV4_SRC_ADDR",
        "IPV4_DST_ADDR",
        "Label",
        "Attack",
        ("FLOW_START_MILLISECONDS", 1e-3),
        ("L4_SRC_PORT", "L4_DST_PORT", "FLOW_END_MILLISECONDS", "Dataset"),
        (
            *("PROTOCOL", "L7_PROTO", "TCP_FLAGS", "CLIENT_TCP_FLAGS", "SERVER_TCP_FLAGS"),
            *("ICMP_TYPE", "ICMP_IPV4_TYPE", "DNS_QUERY_ID", "DNS_QUERY_TYPE"),
            "FTP_COMMAND_RET_CODE",
        ),
    ),
    Format(
        "UNSW-NB15",
        "srcip",
        "dstip",
        "Label",
        "attack_cat",
        ("Stime", 1),
        ("sport", "dsport", "Ltime", "stcpb", "dtcpb"),
        ("proto", "state", "service"),
    ),
)
