"""The network datasets of TON_IoT: Zeek's conn.log joined to its DNS, TLS and HTTP logs."""

from ids.flows.formats.base import Format

_WORDS = (
    *("proto", "service", "conn_state", "dns_query", "dns_AA", "dns_RD", "dns_RA", "dns_rejected"),
    *("ssl_version", "ssl_cipher", "ssl_resumed", "ssl_established", "ssl_subject", "ssl_issuer"),
    *("http_method", "http_uri", "http_referrer", "http_version", "http_user_agent"),
    *("http_orig_mime_types", "http_resp_mime_types", "weird_name", "weird_addl", "weird_notice"),
)
_CODES = ("dns_qclass", "dns_qtype", "dns_rcode", "http_status_code")

TON_IOT = Format(
    "TON_IoT",
    signature="src_ip_bytes",
    source="src_ip",
    destination="dst_ip",
    source_port="src_port",
    destination_port="dst_port",
    flow_id="uid",
    attack_class="type",
    time="ts",
    features=(
        *("duration", "src_bytes", "dst_bytes", "missed_bytes"),
        *("src_pkts", "src_ip_bytes", "dst_pkts", "dst_ip_bytes"),
        *("http_trans_depth", "http_request_body_len", "http_response_body_len"),
        *_CODES,
        *_WORDS,
    ),
    words=_WORDS,
    codes=_CODES,
    protocol="proto",
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"src_pkts": 1},
        "destination_packets": {"dst_pkts": 1},
        "source_bytes": {"src_ip_bytes": 1},
        "destination_bytes": {"dst_ip_bytes": 1},
    },
)
