"""AWS VPC flow logs, in the default format or a custom one."""

from ids.flows.formats.base import ADDRESS, EXPORTER, IDENTIFIER, Format

VPC = Format(
    "AWS VPC",
    signature="interface-id|log-status|account-id|vpc-id|pkt-srcaddr|action",
    source="srcaddr",
    destination="dstaddr",
    source_port="srcport",
    destination_port="dstport",
    time="start",
    end="end",
    features=(
        *("protocol", "packets", "bytes", "duration", "action"),
        *("tcp-flags", "type", "flow-direction", "traffic-path"),
    ),
    words=("action", "type", "flow-direction"),
    codes=("protocol", "tcp-flags", "traffic-path"),
    left_out={
        "account-id|interface-id|vpc-id|subnet-id|instance-id|az-id|sublocation-id": IDENTIFIER,
        "pkt-srcaddr|pkt-dstaddr|pkt-src-aws-service|pkt-dst-aws-service": ADDRESS,
        "version|log-status|region|sublocation-type|reject-reason": EXPORTER,
    },
    headerless=(
        *("version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport"),
        *("protocol", "packets", "bytes", "start", "end", "action", "log-status"),
    ),
    headerless_row=r"\d+,\w+,eni-",
    flows_have=("srcaddr", "dstaddr", "packets", "bytes"),  # NODATA and SKIPDATA rows have none
    shared={
        "duration_seconds": {"duration": 1},
        "source_packets": {"packets": 1},
        "source_bytes": {"bytes": 1},
    },
    one_way=True,
)
