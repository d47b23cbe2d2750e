"""UNSW-NB15: the four raw files, and the training and testing sets."""

from ids.flows.formats.base import TIMESTAMP, Format

_RAW_COLUMNS = (
    *("srcip", "sport", "dstip", "dsport", "proto", "state", "dur", "sbytes", "dbytes", "sttl"),
    *("dttl", "sloss", "dloss", "service", "Sload", "Dload", "Spkts", "Dpkts", "swin", "dwin"),
    *("stcpb", "dtcpb", "smeansz|smean", "dmeansz|dmean", "trans_depth"),
    *("res_bdy_len|response_body_len", "Sjit", "Djit", "Stime", "Ltime", "Sintpkt|sinpkt"),
    *("Dintpkt|dinpkt", "tcprtt", "synack", "ackdat", "is_sm_ips_ports", "ct_state_ttl"),
    *("ct_flw_http_mthd", "is_ftp_login", "ct_ftp_cmd", "ct_srv_src", "ct_srv_dst", "ct_dst_ltm"),
    *("ct_src_ltm", "ct_src_dport_ltm", "ct_dst_sport_ltm", "ct_dst_src_ltm"),
    *("attack_cat", "Label"),
)
_LEFT_OUT = {
    "Ltime": TIMESTAMP,
    "stcpb": "a TCP sequence number",
    "dtcpb": "a TCP sequence number",
}
_APART = {"srcip", "sport", "dstip", "dsport", "Stime", "attack_cat", "Label", *_LEFT_OUT}

UNSW_NB15 = Format(
    "UNSW-NB15",
    source="srcip",
    destination="dstip",
    source_port="sport",
    destination_port="dsport",
    flow_id="id",
    attack_class="attack_cat",
    time="Stime",
    features=(*(column for column in _RAW_COLUMNS if column not in _APART), "rate"),
    words=("proto", "state", "service"),
    left_out=_LEFT_OUT,
    address_hint="UNSW-NB15_1.csv to UNSW-NB15_4.csv have them, the training and testing sets "
    "do not",
    headerless=tuple(column.split("|")[0] for column in _RAW_COLUMNS),
    headerless_row=r"\d+(\.\d+){3},|[\da-f]*:[\da-f]*:[\da-f:.]+,",
    label_names={"backdoors": "backdoor"},
    blank_class_is_benign=True,
    protocol="proto",
    shared={
        "duration_seconds": {"dur": 1},
        "source_packets": {"Spkts": 1},
        "destination_packets": {"Dpkts": 1},
        "source_bytes": {"sbytes": 1},
        "destination_bytes": {"dbytes": 1},
        "source_gap_seconds": {"Sintpkt": 1e-3},
        "destination_gap_seconds": {"Dintpkt": 1e-3},
    },
)
