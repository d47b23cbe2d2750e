"""Tables in no known format: roles by name, and what is no feature by name or by value."""

import json

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.read import read_flows

FLOWS = 400
START = 1_700_000_000
rng = np.random.default_rng(0)
ATTACK = rng.random(FLOWS) < 0.3
CLOCK = START + rng.uniform(0, 3600, FLOWS)
BASE = pd.DataFrame(
    {"src_ip": "a", "dest_ip": "b", "octets": rng.integers(40, 9000, FLOWS), "label": 1 * ATTACK}
)
NO_FEATURES = {
    "seconds": CLOCK,
    "milliseconds, or none": (CLOCK * 1e3).round() * (rng.random(FLOWS) < 0.3),
    "nanoseconds": (CLOCK * 1e9).astype(np.int64),
    "dates": pd.to_datetime(CLOCK, unit="s").strftime("%b %d, %Y %H:%M:%S"),
    "an offset": np.sort(CLOCK - START) + rng.normal(0, 20, FLOWS),
    "a counter": np.arange(FLOWS) + 17,
    "clients' ports": rng.integers(32768, 61000, FLOWS),
    "servers' ports": rng.choice([53, 80, 443, 9200], FLOWS),
    "ids": [f"C{n:x}" for n in rng.integers(0, 2**60, FLOWS)],
    "makers": rng.choice(["fa:16:3e", "30:52:cb"], FLOWS),
    "classes": np.where(ATTACK, "Teardrop", "Normal"),
    "classes of attacks alone": np.where(ATTACK, "Teardrop", ""),
    "numbered classes": ATTACK * rng.integers(1, 5, FLOWS),
    "late addresses": [""] * 350 + ["10.0.0.1"] * 50,
}
FEATURES = {
    "tcp_win": rng.choice([29200, 64240, 65535], FLOWS),
    "total_bytes": np.arange(FLOWS) + 1_500_000_000,
    "response_time": rng.exponential(size=FLOWS),
    "x1": rng.integers(0, 1500, FLOWS),
    "x2": rng.lognormal(18, 3, FLOWS),
    "x3": rng.choice([64, 128], FLOWS),
    "app": rng.choice(["web", "mail"], FLOWS),
    "transport": np.where(ATTACK & (rng.random(FLOWS) < 0.9), "udp", "tcp"),
}


@pytest.mark.parametrize("kind", NO_FEATURES)
def test_values_give_a_column_away(read_text, kind):
    flows = BASE.assign(x=NO_FEATURES[kind])
    for table in (read_flows(flows), read_text(flows.to_csv(index=False))):
        assert (list(table.features), "x" in table.reading.left_out) == (["octets"], True)
    assert "x" in read_text(flows.to_csv(index=False), text_columns="x").features


def test_measurements_stay_features():
    assert list(read_flows(BASE.assign(**FEATURES)).features) == ["octets", *FEATURES]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "time_end",
            "endOffset",
            "last_seen_ms",
            "frame.time",
            "Dst Pt",
            "responp",
            "tcp.srcport",
        ),
        *("src_oui", "dst_as", "sMACs", "vlan_id", "tcp.seq", "attackID"),
    ],
)
def test_a_name_gives_a_column_away(name):
    assert list(read_flows(BASE[:3].assign(**{name: 1})).features) == ["octets"]


@pytest.mark.parametrize(
    "header",
    [
        "timestamp,src_ip,dest_ip,size,label",
        "Date first seen,Src IP Addr,Dst IP Addr,size,class",
        "startTime,sourceIPv4Address,destinationIPv4Address,size,is_attack",
        "time_start,originh,responh,size,Label",
        "start,sAddress,rAddress,size,Attack_type",
    ],
)
@pytest.mark.parametrize("time", [START, START * 1000, "2023-11-14T22:13:20Z"])
def test_conventional_names_need_no_option(read_text, header, time):
    table = read_text(f"{header}\n{time},u,v,1,normal\n{time},u,v,2,dos\n")
    assert (list(table.features), list(table.labels.attack)) == (["size"], [False, True])
    assert (table.hosts.names[table.hosts.source[0]], table.time[0]) == ("u", START)


@pytest.mark.parametrize(
    "day", ["14/11/2023", "11/14/2023", "14.11.2023", "14 Nov 2023", "Nov 14, 2023", "2023/11/14"]
)
def test_a_date_with_only_one_reading(day):
    assert read_flows(BASE[:1].assign(time=f"{day} 22:13:20.25")).time[0] == START + 0.25


def test_a_zero_may_stand_for_unset_text():
    table = read_flows(BASE.assign(method=np.resize(["0.0", "0", "GET"], FLOWS)))
    assert list(table.features["method"][:3]) == ["0", "0", "get"]


@pytest.mark.parametrize(
    "names", ["proto,service,state,rate,bytes,packets", "proto,duration,bytes,packets,action"]
)
def test_common_names_make_no_format(names):
    flows = pd.DataFrame(dict.fromkeys(["src_ip", "dst_ip", "first_seen", *names.split(",")], (1,)))
    table = read_flows(flows)
    assert (table.format, list(table.features)) == ("table", names.split(","))


def test_a_dataframes_unusual_types():
    odd = {"a": pd.arrays.SparseArray([0, 2]), "b": [b"\xff", b"x"], "c": pd.Categorical([3, 4])}
    table = read_flows(BASE[:2].assign(**odd, d=[[1], [2]]).set_index(["src_ip", "dest_ip"]))
    assert [column[1] for column in table.features.values()][1:] == [2, "x", 4]
    assert list(table.hosts.names) == ["a", "b"]


def test_a_class_column_is_found_by_its_values():
    table = read_flows(BASE.assign(traffic=np.where(ATTACK, "Probing", "Benign")))
    assert set(table.labels.classes) == {"benign", "probing"}


@pytest.mark.parametrize("placeholder", ["-", "0"])
def test_a_columns_kind_waits_for_its_values(read_text, refusal, placeholder):
    def text(*late):
        cells = [placeholder] * (FLOWS - len(late)) + list(late)
        return BASE.assign(x=cells).to_csv(index=False)

    assert list(read_text(text("GET", "PUT")).features["x"][-3:]) == [placeholder, "get", "put"]
    assert list(read_text(text("7", "1.5")).features["x"][-2:]) == [7, 1.5]
    assert "row 401: 'x' holds 'oops'" in refusal(text("7", "1.5", "oops"))


def test_json_fields_that_start_late(read_text, small_blocks):
    early = {"from": {"ip": "a"}, "to": {"ip": "b"}, "size": 1}
    late = early | {"tls": {"version": "v1.3", "bytes": 5}, "outcome": "dos"}
    text = "\n".join(map(json.dumps, [early] * 5000 + [late]))
    hosts = {"source_column": "from.ip", "destination_column": "to.ip"}
    assert read_text(text, **hosts).features["tls_bytes"][-1] == 5
    table = read_text(text, **hosts, label_column="outcome")
    assert list(table.features["tls_version"][-2:]) == ["-", "v1.3"]
    assert list(table.labels.classes[-2:]) == ["unlabelled", "dos"]


def test_a_label_that_starts_late_in_a_known_format(read_text):
    flow = {"id.orig_h": "a", "id.resp_h": "b", "proto": "tcp", "history": "S", "orig_pkts": 1}
    table = read_text("\n".join(map(json.dumps, [flow] * 400 + [flow | {"label": "Malicious"}])))
    assert (table.labels.attack.sum(), table.labels.known.sum()) == (1, 1)


def test_a_file_without_a_header(read_text, refusal):
    text = "2023-11-14 22:13:20,10.0.0.1,10.0.0.2,53,72,dos\n" * 2
    assert "--set column_names=" in refusal(text)
    assert "has 6 columns, but column_names has 2" in refusal(text, column_names="a+b")
    table = read_text(text, column_names="time+src_ip+dst_ip+dst_port+bytes+label")
    assert (list(table.features["bytes"]), list(table.places.rows)) == ([72, 72], [1, 2])


@pytest.mark.parametrize(
    ("columns", "value"),
    [
        ("src_ip,dst_ip,lasted,a,b,c", 1.5),
        ("id.orig_h,id.resp_h,duration,orig_pkts,resp_pkts,orig_bytes", 1.5),
        ("Src IP,Dst IP,Flow IAT Max,Protocol,Tot Fwd Pkts,Tot Bwd Pkts", 1_500_000),
        ("IPV4_SRC_ADDR,IPV4_DST_ADDR,DURATION_IN,PROTOCOL,IN_PKTS,OUT_PKTS", 1500),
    ],
)
@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_typed_columns_keep_their_units(tmp_path, columns, value, unit):
    lasted = pd.to_timedelta([1.5], unit="s").as_unit(unit)
    index = pd.to_datetime([START], unit="s", utc=True).as_unit(unit).rename("ts")
    names = columns.split(",")
    flows = pd.DataFrame(dict(zip(names, ("a", "b", lasted, 6, 6, 6), strict=True)), index)
    flows.to_parquet(tmp_path / "flows.parquet")
    for data in (flows, tmp_path / "flows.parquet"):
        table = read_flows(data)
        assert list(table.features[names[2]]) == [value]
        assert list(table.time) == [START]


def test_a_part_in_two_containers_is_read_once(frame, clean, assert_same, tmp_path):
    for name in ("flows.csv", "flows.csv.gz", "flows.zip"):
        frame.to_csv(tmp_path / name)
    frame.to_parquet(tmp_path / "flows.parquet")
    assert_same(read_flows(tmp_path), clean)
    frame[:50].to_csv(tmp_path / "flows.csv.gz")
    with pytest.raises(InputError, match="start with the same flows"):
        read_flows(tmp_path)
    frame[50:].to_csv(tmp_path / "flows.csv.gz")
    assert len(read_flows(tmp_path)) == 2 * len(frame) - 50


def test_a_part_is_not_dropped_for_its_name(frame, tmp_path):
    for name in ("a.csv", "license-server.csv", "manifest-day2.txt", "readme-lab.csv.gz"):
        frame.to_csv(tmp_path / name)
    for name in ("LICENSE-2.0.txt", "manifest.json", "README_first"):
        (tmp_path / name).write_text('{"files": 4}')
    table = read_flows(tmp_path)
    assert (len(table), len(table.reading.passed_over)) == (4 * len(frame), 3)
