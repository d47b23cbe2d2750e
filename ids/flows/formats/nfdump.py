"""nfdump's CSV and JSON, and the columns of its printed table, which the CIDDS datasets have."""

from ids.flows.formats.base import (
    ADDRESS,
    EXPORTER,
    IDENTIFIER,
    REPEAT,
    RESTATES_LABEL,
    TIMESTAMP,
    Format,
)

NFDUMP = Format(
    "nfdump",
    signature="ipkt|ibyt|firstSeen|Date first seen|Date flow start|src4_addr|src6_addr",
    source="src4_addr|sa|srcAddr|Src IP Addr",
    destination="dst4_addr|da|dstAddr|Dst IP Addr",
    stand_ins={"src4_addr": "src6_addr", "dst4_addr": "dst6_addr"},
    source_port="src_port|sp|Src Pt",
    destination_port="dst_port|dp|Dst Pt",
    label="label|class",
    attack_class="attackType",
    time="first|t_first|ts|firstSeen|Date first seen|Date flow start",
    time_unit=None,
    end="last|t_last|te|lastSeen",
    features=(
        *("duration|td", "proto|pr", "tcp_flags|flg|Flags", "src_tos|stos|Tos"),
        *("in_packets|ipkt|pkt|Packets", "in_bytes|ibyt|byt|Bytes"),
        *("out_packets|opkt", "out_bytes|obyt"),
    ),
    words=("proto", "tcp_flags"),
    codes=("src_tos",),
    value_names={
        "proto": {"1": "icmp", "2": "igmp", "6": "tcp", "17": "udp", "47": "gre", "58": "icmp6"}
    },
    left_out={
        "tr|received|t_received|t_event": TIMESTAMP,
        "nh|nhb|ra|ismc|odmc|idmc|osmc|ip4_next_hop|ip6_next_hop|bgp4_next_hop|bgp6_next_hop"
        "|ip4_router|ip6_router|in_src_mac|out_dst_mac|in_dst_mac|out_src_mac": ADDRESS,
        "sas|das|smk|dmk|src_as|dst_as|src_mask|dst_mask|src_net|dst_net|src_geo"
        "|dst_geo": "describes an address",
        "in|out|svln|dvln|input_snmp|output_snmp|src_vlan|dst_vlan|cnt": IDENTIFIER,
        "|".join(f"mpls{number}" for number in range(1, 11)): IDENTIFIER,
        "type|sampled|export_sysid|exid|eng|engine_type|engine_id|fwd|fwd_status|dir|direction"
        "|dtos|dst_tos|cl|sl|al|cli_latency|srv_latency|app_latency|flows|fl|aggr_flows": EXPORTER,
        "bps|pps|bpp": REPEAT,
        "icmp_type|icmp_code": "ICMP's stand-in for a port",
        "attackID|attackDescription": RESTATES_LABEL,
    },
    headerless=(
        *("ts", "te", "td", "sa", "da", "sp", "dp", "pr", "flg", "fwd", "stos", "ipkt", "ibyt"),
        *("opkt", "obyt", "in", "out", "sas", "das", "smk", "dmk", "dtos", "dir", "nh", "nhb"),
        *("svln", "dvln", "ismc", "odmc", "idmc", "osmc"),
        *(f"mpls{number}" for number in range(1, 11)),
        *("cl", "sl", "al", "ra", "eng", "exid", "tr"),
    ),
    headerless_row=r"(\d{4}-\d\d-\d\d [\d:.]+,){2}",
    omitted_when_unset=(
        *("src4_addr", "dst4_addr", "src_port", "dst_port", "proto", "tcp_flags", "src_tos"),
        *("in_packets", "in_bytes", "out_packets", "out_bytes"),
    ),
    footer=r"Summary.*|No matching flows|flows\W+bytes\W.*|\d+(\W+\d+){5}",
    flows_have=("ipkt", "ibyt", "in_packets"),  # a spreadsheet pads the footer into whole rows
    scaled_numbers=True,
    protocol="proto",
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"in_packets": 1},
        "destination_packets": {"out_packets": 1},
        "source_bytes": {"in_bytes": 1},
        "destination_bytes": {"out_bytes": 1},
    },
    one_way=True,
)
