"""What sensors write, on records of the same shape."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.read import Learnt, ReadOptions, read_flows
from ids.flows.shared import shared_table

START = 1_700_000_000  # 2023-11-14 22:13:20
EVENT = {"timestamp": "2023-11-15T00:00:00.0+0100", "flow_id": 7, "src_ip": "a", "dest_ip": "b"}
COUNTERS = {"pkts_toserver": 2, "pkts_toclient": 1, "bytes_toserver": 184, "bytes_toclient": 92}
SPAN = {"start": "2023-11-14T23:13:20.000000+0100", "end": "2023-11-14T23:13:21.500000+0100"}
FLOW = EVENT | {"event_type": "flow", "proto": "UDP", "flow": COUNTERS | SPAN | {"alerted": True}}
ALERT = FLOW | {"event_type": "alert", "alert": {"signature": "x", "metadata": {"tag": ["a"]}}}
STATS = {"timestamp": EVENT["timestamp"], "event_type": "stats", "stats": {"uptime": 8}}
ENDS = {"ts": 1.5, "uid": "C1", "id.orig_h": "a", "id.resp_h": "b", "proto": "udp"}
CONN = ENDS | {"conn_state": "SF", "orig_pkts": 2, "resp_pkts": 1}
DNS = ENDS | {f"field{n}": "x" for n in range(12)}
VPC = "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start"
VPC += " end action log-status\n"
VPC_ROWS = (
    f"2 123456789010 eni-1 - - - - - - - {START} {START + 60} - NODATA\n"
    f"2 123456789010 eni-1 10.0.0.1 10.0.0.2 5000 22 6 20 4249 {START} {START + 60} ACCEPT OK\n"
    f"2 123456789010 eni-1 - - - - - - - {START} {START + 60} - SKIPDATA\n"
)
PYTHON_CIC = "src_ip,dst_ip,protocol,flow_duration,flow_pkts_s,tot_fwd_pkts,tot_bwd_pkts,"
PYTHON_CIC += "totlen_fwd_pkts,totlen_bwd_pkts\na,b,17,{},{},2,2,184,184\n"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zeek_log(path, *records):
    rows = ["\t".join(map(str, record.values())) + "\n" for record in records]
    fields = "\t".join(records[0])
    return f"#separator \\x09\n#path\t{path}\n#fields\t{fields}\n{''.join(rows)}#close\t0\n"


def first(table, *quantities):
    return [shared_table(table).features[name][0] for name in quantities]


@pytest.mark.parametrize("before", [[], [ALERT, STATS], [STATS] * 400, [ALERT] * 400])
def test_suricata_gives_only_its_flow_events(read_text, small_blocks, before):
    tcp = FLOW | {"tcp": {"tcp_flags_ts": "1b", "syn": True}, "vlan": [3]}
    table = read_text(lines(*before, FLOW) + "\n" + lines(ALERT | {"alert": 1}, tcp))
    assert (table.format, list(table.places.rows - len(before))) == ("Suricata", [1, 4])
    assert list(table.features["tcp.tcp_flags_ts"]) == ["-", "1b"]
    assert (table.time[0], table.reading.warnings) == (START, [])
    assert first(table, "duration_seconds", "packets", "bytes") == [1.5, 3, 234]
    assert "flow.alerted" not in table.features


def test_nested_records_in_any_container(read_text, tmp_path, small_blocks):
    records = [FLOW, ALERT] * 20
    pd.DataFrame(records).to_parquet(tmp_path / "eve.parquet")
    tables = [read_flows(data) for data in (pd.DataFrame(records), tmp_path / "eve.parquet")]
    tables += [read_text(json.dumps(records, indent=indent)) for indent in (None, 2)]
    tables.append(read_text("\n".join(json.dumps(record, indent=4) for record in records)))
    for table in tables:
        assert (table.format, list(table.features["duration"])) == ("Suricata", [1.5] * 20)


def test_an_array_that_is_cut_short(refusal, small_blocks):
    assert "row 30: is not one whole" in refusal(json.dumps([FLOW] * 30)[:-9])


@pytest.mark.parametrize("padded", [False, True])
def test_nfdumps_footer_is_no_flow(read_text, padded):
    rows = ["ts,td,sa,da,sp,dp,pr,ipkt,ibyt", "2023-11-14 22:13:20,0.5,a,b,1,2,TCP,1,60"]
    rows += ["Summary", "flows,bytes,packets,avg_bps,avg_pps,avg_bpp", "1,60,1,960,2,60"]
    rows = [row + "," * (8 - row.count(",")) * padded for row in rows]
    assert list(read_text("\n".join(rows * 2)).places.rows) == [2, 7]


def test_a_duration_is_not_made_from_what_is_no_time(refusal):
    late = FLOW | {"flow": FLOW["flow"] | {"end": "soon"}}
    assert "row 1: the duration needs" in refusal(lines(late))


@pytest.mark.parametrize("others", [1, 3000])
@pytest.mark.parametrize("kind", ["with _path", "json", "tabs"])
def test_a_mixed_zeek_stream(read_text, small_blocks, kind, others):
    if kind == "tabs":
        text = (zeek_log("dns", *[DNS] * others) + zeek_log("conn", CONN)) * 2
    elif kind == "json":
        text = lines(*[DNS] * others, CONN) * 2
    else:
        text = lines(*[CONN | {"_path": "conn_long"}] * others, CONN | {"_path": "conn"}) * 2
    table = read_text(text)
    assert (table.format, list(table.features["orig_pkts"])) == ("Zeek", [2, 2])
    assert all("SF" in text.splitlines()[row - 1] for row in table.places.rows)


@pytest.mark.parametrize("log", [zeek_log, lambda _, record: lines(record)])
def test_a_folder_of_zeek_logs(tmp_path, log):
    (tmp_path / "conn.log").write_text(log("conn", CONN))
    (tmp_path / "conn.00:00:00-01:00:00.log.gz").write_bytes(
        gzip.compress(log("conn", CONN).encode())
    )
    others = {"dns.log": log("dns", DNS), "conn-summary.log": ">== Total\n", "stderr.log": ""}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    table = read_flows(tmp_path)
    assert (len(table), len(table.reading.passed_over)) == (2, 3)
    (tmp_path / "conn.log").write_text("\0" * 64 + log("conn", CONN))
    with pytest.raises(InputError, match=r"conn\.log has NUL bytes, as logrotate"):
        read_flows(tmp_path)


@pytest.mark.parametrize("text", [VPC + VPC_ROWS, VPC_ROWS, (VPC + VPC_ROWS).replace(" ", ",")])
def test_aws_vpc(read_text, text):
    table = read_text(text)
    assert list(table.features) == ["protocol", "packets", "bytes", "duration", "action"]
    assert (len(table), table.time[0]) == (1, START)
    assert first(table, "duration_seconds", "bytes", "destination_packets") == [60, 4249, 0]


def test_aws_vpc_in_a_custom_format(read_text):
    table = read_text("action dstaddr srcaddr bytes packets\nACCEPT b a 80 2\n- - - - -\n")
    assert (table.format, len(table), first(table, "packet_bytes")) == ("AWS VPC", 1, [40])


def test_argus_with_its_default_columns(read_text, refusal):
    text = (
        "StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,TotBytes,State\n"
        "04:37:27.000000,,man,0,0,,0,0,0,0,STA\n"
        "04:37:27.662651, e s ,tcp,10.0.0.1,5000,   ->,10.0.0.2,http,2,124,REQ\n"
    )
    table = read_text(text)
    assert first(table, "packets", "bytes", "packet_bytes", "protocol") == [2, 96, 48, "tcp"]
    assert "ra -c ," in refusal(text.replace(",", "   "))


def test_nfdumps_printed_columns(read_text):
    table = read_text(
        "Date first seen,Duration,Proto,Src IP Addr,Src Pt,Dst IP Addr,Dst Pt,Packets,Bytes,class\n"
        "2023-11-14 22:13:20.000,  1.000,TCP  ,EXT_SERVER,80,1_2,5000,  3057,   2.1 M,attacker\n"
    )
    assert list(table.features) == ["duration", "proto", "in_packets", "in_bytes"]
    assert (first(table, "bytes"), table.time[0], table.labels.attack[0]) == ([2.1e6], START, True)


@pytest.mark.parametrize("families", ["46", "6"])
def test_nfdumps_json_names_addresses_by_their_family(read_text, families):
    span = {"first": "2023-11-14T22:13:20.000", "last": "2023-11-14T22:13:20.250"}
    flow = span | {"in_packets": 1, "in_bytes": 78, "proto": 17, "label": "<none>"}
    records = [flow | {f"src{v}_addr": f"from{v}", f"dst{v}_addr": f"to{v}"} for v in families]
    table = read_text(json.dumps(records, indent="\t"))
    assert list(table.hosts.names[table.hosts.destination]) == [f"to{v}" for v in families]
    assert (table.features["proto"][0], table.features["duration"][0]) == ("udp", 0.25)


def test_ton_iot(read_text, refusal):
    header = "src_ip,dst_ip,proto,src_pkts,src_ip_bytes,dst_pkts,dst_ip_bytes,http_uri,label,type\n"
    text = header + "a,b,tcp,1,48,1,40,-,1,xss\n" * 301 + "a,b,tcp,1,{},1,40,/,0,normal\n"
    table = read_text(text.format(48))
    assert (table.format, table.labels.classes[0], first(table, "bytes")) == (
        "TON_IoT",
        "xss",
        [88],
    )
    message = refusal(text.format("0.0.0.0"))
    assert "row 303: 'src_ip_bytes' holds '0.0.0.0'" in message
    assert "decimal" not in message


def test_luflows_microseconds_are_not_padded(read_text):
    rows = "".join(f"786,3,0,1,1,6,{START}{micro}\n" for micro in (250000, 25, 0))
    table = read_text(f"src_ip,dest_ip,avg_ipt,bytes_in,num_pkts_in,proto,time_start\n{rows}")
    np.testing.assert_allclose(table.time - START, [0.25, 0.000025, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("duration", "rate", "options"),
    [(2, 2, {}), (2_000_000, 2, {}), (2, "", {"duration_unit": "seconds"})],
)
def test_pythons_cicflowmeter_has_its_own_units(read_text, duration, rate, options):
    table = read_text(PYTHON_CIC.format(duration, rate), **options)
    assert first(table, "duration_seconds", "bytes") == [2, 312]


def test_cicflowmeters_that_cannot_be_told_apart(refusal, tmp_path):
    assert "--set duration_unit=seconds" in refusal(PYTHON_CIC.format(2, ""))
    path = tmp_path / "flows.csv"
    python = Learnt(("Flow Duration",), format="Python cicflowmeter (seconds)")
    assert read_flows(path, learnt=python).format == python.format
    path.write_text(PYTHON_CIC.format(2, 2))
    with pytest.raises(InputError, match="same columns in other units"):
        read_flows(path, learnt=Learnt(("Flow Duration",), format="CICFlowMeter"))


def test_epoch_times_in_cicflowmeters_idle_columns(tmp_path):
    path, header = tmp_path / "flows.csv", "Src IP,Dst IP,Flow Duration,Idle Min,Idle Max\n"
    path.write_text(header + "a,b,1,0,5e6\n" * 400 + "a,b,1,5e6,1.43776E+15\n")
    table = read_flows(path)
    assert list(table.features) == ["Flow Duration"]
    assert "timestamps" in table.reading.left_out["Idle Max"]
    assert "Idle Min" in read_flows(path, ReadOptions(extra_columns="Idle Min")).features
    assert "Idle Max" in read_flows(path, learnt=Learnt(("Idle Max",))).features


@pytest.mark.parametrize("time", ["03/11/2018 06:30:00 AM", "2018-11-03 06:30:00"])
def test_a_morning_that_says_so_stays_a_morning(read_text, time):
    table = read_text(f"Src IP,Dst IP,Flow Duration,Timestamp\na,b,1,{time}\n")
    assert table.time[0] % 86_400 == 6.5 * 3600


@pytest.mark.parametrize("kind", ["Flow", " flow.", "ｆｌｏｗ"])
def test_a_records_kind_is_read_in_any_spelling(read_text, kind):
    assert len(read_text(lines(FLOW, FLOW | {"event_type": kind}, ALERT))) == 2
