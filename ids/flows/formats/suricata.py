"""The `flow` events of Suricata's eve.json."""

from ids.flows.formats.base import ADDRESS, EXPORTER, IDENTIFIER, REPEAT, TIMESTAMP, Format

_FLAGS = ("tcp.tcp_flags_ts", "tcp.tcp_flags_tc")  # hexadecimal, without 0x
_WORDS = ("proto", "app_proto", "flow.state", "tcp.state", *_FLAGS)
_COUNTERS = tuple(
    f"flow.{unit}_to{side}" for unit in ("pkts", "bytes") for side in ("server", "client")
)

SURICATA = Format(
    "Suricata",
    signature="flow.pkts_toserver",
    source="src_ip",
    destination="dest_ip",
    source_port="src_port",
    destination_port="dest_port",
    flow_id="flow_id",
    time="flow.start",  # `timestamp` is when the event was logged
    end="flow.end",
    features=("duration", *_COUNTERS, *_WORDS),
    words=_WORDS,
    left_out={
        "timestamp": TIMESTAMP,
        "community_id|parent_id|vlan|pcap_cnt|spi": IDENTIFIER,
        "ether.src_macs|ether.dest_macs": ADDRESS,
        "event_type|host|in_iface|pcap_filename|pkt_src|suricata_version|flow.reason"
        "|flow.emergency|flow.wrong_thread|flow.bypass|flow.tx_cnt|tcp.ts_max_regions"
        "|tcp.tc_max_regions|tcp.ts_gap|tcp.tc_gap": EXPORTER,
        "flow.alerted|flow.action": "the verdict of Suricata's rules",
        "flow.age|ip_v|app_proto_ts|app_proto_tc|app_proto_orig|app_proto_expected|tcp.tcp_flags"
        "|tcp.syn|tcp.fin|tcp.rst|tcp.psh|tcp.ack|tcp.urg|tcp.ecn|tcp.cwr": REPEAT,
        "icmp_type|icmp_code|response_icmp_type|response_icmp_code": "ICMP's stand-in for a port",
    },
    omitted_when_unset=(*_COUNTERS, *_WORDS, "src_port", "dest_port"),
    stream_marks=("timestamp event_type flow_id dest_ip", "timestamp event_type stats.uptime"),
    flow_kinds={"event_type": ("flow",)},
    log_name=r"eve\b.*",
    protocol="proto",
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"flow.pkts_toserver": 1},
        "destination_packets": {"flow.pkts_toclient": 1},
        "source_bytes": {"flow.bytes_toserver": 1},
        "destination_bytes": {"flow.bytes_toclient": 1},
    },
    bytes_count="frame",
)
