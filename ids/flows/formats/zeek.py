"""Zeek's conn.log, with the labels that IoT-23 adds."""

from ids.flows.formats.base import ADDRESS, EXPORTER, IDENTIFIER, REPEAT, TIMESTAMP, Format

_FEATURES = (
    *("proto", "service", "duration", "orig_bytes", "resp_bytes", "conn_state", "missed_bytes"),
    *("history", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
)

ZEEK = Format(
    "Zeek",
    source="id.orig_h",
    destination="id.resp_h",
    source_port="id.orig_p",
    destination_port="id.resp_p",
    flow_id="uid",
    attack_class="detailed-label|det_label",
    time="ts",
    features=_FEATURES,
    words=("proto", "service", "conn_state", "history"),
    case_sensitive=("history",),  # capitals are the originator's packets
    left_out={
        "tunnel_parents|community_id|vlan|inner_vlan": IDENTIFIER,
        "_write_ts": TIMESTAMP,
        "_path|_system_name|_node|peer|corelight_shunted": EXPORTER,
        "orig_l2_addr|resp_l2_addr": ADDRESS,
        "local_orig|local_resp|orig_cc|resp_cc": "describes an address",
        "ip_proto": REPEAT,
    },
    omitted_when_unset=_FEATURES,
    flow_kinds={"_path": ("conn", "conn_red")},
    flows_have=("conn_state", "history", "orig_pkts", "orig_ip_bytes", "orig_bytes"),
    stream_marks=("_path ts",),
    log_name=r"(.*_)?conn(_red)?(\.|_\d).*",
    address_hint="Zeek's own conn.log has id.orig_h and id.resp_h",
    protocol="proto",
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"orig_pkts": 1},
        "destination_packets": {"resp_pkts": 1},
        "source_bytes": {"orig_ip_bytes": 1},
        "destination_bytes": {"resp_ip_bytes": 1},
    },
)
