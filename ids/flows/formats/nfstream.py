"""NFStream's `to_csv` and `to_pandas`, with or without its statistical analysis."""

from ids.flows.formats.base import ADDRESS, EXPORTER, IDENTIFIER, TIMESTAMP, Format

_WAYS = ("bidirectional", "src2dst", "dst2src")
_STATISTICS = ("min", "mean", "stddev", "max")
_FLAGS = ("syn", "cwr", "ece", "urg", "ack", "psh", "rst", "fin")
_WORDS = ("application_name", "application_category_name")

NFSTREAM = Format(
    "NFStream",
    signature="bidirectional_packets|src2dst_packets",
    source="src_ip",
    destination="dst_ip",
    source_port="src_port",
    destination_port="dst_port",
    flow_id="id",
    time="bidirectional_first_seen_ms",
    time_unit=1e-3,
    features=(
        *("protocol", "ip_version"),
        *(f"{way}_{count}" for way in _WAYS for count in ("duration_ms", "packets", "bytes")),
        *(f"{way}_{s}_{of}" for of in ("ps", "piat_ms") for way in _WAYS for s in _STATISTICS),
        *(f"{way}_{flag}_packets" for way in _WAYS for flag in _FLAGS),
        *(*_WORDS, "application_is_guessed", "application_confidence"),
    ),
    words=_WORDS,
    codes=("protocol", "ip_version", "application_confidence"),
    left_out={
        "|".join(f"{way}_{end}_seen_ms" for way in _WAYS for end in ("first", "last")): TIMESTAMP,
        "src_mac|dst_mac|src_oui|dst_oui|requested_server_name": ADDRESS,
        "vlan_id|tunnel_id|client_fingerprint|server_fingerprint|user_agent|system_process_pid"
        "|system_process_name": IDENTIFIER,
        "expiration_id": EXPORTER,
        "content_type": "free text",
        "splt_direction|splt_ps|splt_piat_ms": "a list",
    },
    shared={
        "duration_seconds": {"bidirectional_duration_ms": 1e-3},
        "source_packets": {"src2dst_packets": 1},
        "destination_packets": {"dst2src_packets": 1},
        "source_bytes": {"src2dst_bytes": 1},
        "destination_bytes": {"dst2src_bytes": 1},
        "source_gap_seconds": {"src2dst_mean_piat_ms": 1e-3},
        "destination_gap_seconds": {"dst2src_mean_piat_ms": 1e-3},
    },
    bytes_count="frame",  # the default `accounting_mode`
)
