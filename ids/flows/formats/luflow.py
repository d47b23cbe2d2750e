"""LUFlow, whose addresses are the numbers of autonomous systems."""

from ids.flows.formats.base import TIMESTAMP, Format

LUFLOW = Format(
    "LUFlow",
    signature="avg_ipt",
    source="src_ip",
    destination="dest_ip",
    source_port="src_port",
    destination_port="dest_port",
    time="time_start",
    unpadded_microseconds=True,
    features=(
        *("proto", "duration", "bytes_in", "bytes_out", "num_pkts_in", "num_pkts_out"),
        *("avg_ipt", "entropy", "total_entropy"),
    ),
    codes=("proto",),
    left_out={"time_end": TIMESTAMP},
    protocol="proto",
    # A flow that gets no reply has only `out` packets, so those are the source's.
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"num_pkts_out": 1},
        "destination_packets": {"num_pkts_in": 1},
        "source_bytes": {"bytes_out": 1},
        "destination_bytes": {"bytes_in": 1},
    },
    bytes_count="payload",
)
