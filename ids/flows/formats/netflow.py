"""The NetFlow datasets exported by nProbe: NF-v1, v2, v3 and NF-UQ."""

from ids.flows.formats.base import TIMESTAMP, Format

_DIRECTIONS = ("SRC_TO_DST", "DST_TO_SRC")

NETFLOW = Format(
    "NetFlow",
    source="IPV4_SRC_ADDR|IPV6_SRC_ADDR",
    destination="IPV4_DST_ADDR|IPV6_DST_ADDR",
    source_port="L4_SRC_PORT",
    destination_port="L4_DST_PORT",
    attack_class="Attack",
    time="FLOW_START_MILLISECONDS",
    time_unit=1e-3,
    features=(
        *("PROTOCOL", "L7_PROTO", "IN_BYTES", "IN_PKTS", "OUT_BYTES", "OUT_PKTS"),
        *("TCP_FLAGS", "CLIENT_TCP_FLAGS", "SERVER_TCP_FLAGS"),
        *("FLOW_DURATION_MILLISECONDS", "DURATION_IN", "DURATION_OUT", "MIN_TTL", "MAX_TTL"),
        *("LONGEST_FLOW_PKT", "SHORTEST_FLOW_PKT", "MIN_IP_PKT_LEN", "MAX_IP_PKT_LEN"),
        *(f"{way}_SECOND_BYTES" for way in _DIRECTIONS),
        *(f"RETRANSMITTED_{way}_{unit}" for way in ("IN", "OUT") for unit in ("BYTES", "PKTS")),
        *(f"{way}_AVG_THROUGHPUT" for way in _DIRECTIONS),
        *(
            f"NUM_PKTS_{size}_BYTES"
            for size in ("UP_TO_128", "128_TO_256", "256_TO_512", "512_TO_1024", "1024_TO_1514")
        ),
        *("TCP_WIN_MAX_IN", "TCP_WIN_MAX_OUT", "ICMP_TYPE", "ICMP_IPV4_TYPE"),
        *("DNS_QUERY_ID", "DNS_QUERY_TYPE", "DNS_TTL_ANSWER", "FTP_COMMAND_RET_CODE"),
        *(f"{way}_IAT_{stat}" for way in _DIRECTIONS for stat in ("MIN", "MAX", "AVG", "STDDEV")),
    ),
    codes=(
        *("PROTOCOL", "L7_PROTO", "TCP_FLAGS", "CLIENT_TCP_FLAGS", "SERVER_TCP_FLAGS"),
        *("ICMP_TYPE", "ICMP_IPV4_TYPE", "DNS_QUERY_ID", "DNS_QUERY_TYPE", "FTP_COMMAND_RET_CODE"),
    ),
    left_out={"FLOW_END_MILLISECONDS": TIMESTAMP},
    address_hint="the University of Queensland's own CSV files have IPV4_SRC_ADDR and "
    "IPV4_DST_ADDR, which some copies drop",
    protocol="PROTOCOL",
    shared={
        "duration_seconds": {"FLOW_DURATION_MILLISECONDS": 1e-3},
        "source_packets": {"IN_PKTS": 1},
        "destination_packets": {"OUT_PKTS": 1},
        "source_bytes": {"IN_BYTES": 1},
        "destination_bytes": {"OUT_BYTES": 1},
        "source_gap_seconds": {"SRC_TO_DST_IAT_AVG": 1e-3},
        "destination_gap_seconds": {"DST_TO_SRC_IAT_AVG": 1e-3},
    },
    # NF-v2 holds 2³² microseconds minus the duration: 4,293,498 ms beside a DURATION_IN of 1,469.
    duration_wraps_at=4294.967,
)
