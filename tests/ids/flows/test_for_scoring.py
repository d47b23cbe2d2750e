"""What scoring needs of the reader: each flow's place, empty logs, and a model's own columns."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError, NoFlows, NoSuchFile
from ids.flows.read import Learnt, ReadOptions, read_flows

HEADER = "IPV4_SRC_ADDR,IPV4_DST_ADDR,IN_BYTES,IN_PKTS,Label\n"
ZEEK_COMMENTS = "#separator \\x09\n#path\tconn\n#fields\tid.orig_h\tid.resp_h\tproto\n#close\t0\n"


def read(text, learnt=None, **options):
    return read_flows(io.BytesIO(text.encode()), ReadOptions(**options), learnt=learnt)


def test_a_dataframes_flows_keep_their_positions(frame, small_blocks):
    gaps = frame.set_axis(np.arange(len(frame))[::-1] * 10).astype(object)
    gaps.iloc[[0, 50]] = None
    table = read_flows(gaps, sample=0.5).take(np.array([9, 3, 40]))
    assert list(gaps["IN_BYTES"].iloc[table.places.rows]) == list(table.features["IN_BYTES"])


def test_a_files_flows_keep_their_lines(frame, tmp_path):
    lines = frame[:3].to_csv(index=False).splitlines(keepends=True)
    (tmp_path / "b2.csv").write_text("".join(["A title\n", *lines[:2], "\n", *lines[2:]]))
    frame[3:5].to_parquet(tmp_path / "b10.parquet")
    places = read_flows(tmp_path).places
    assert [name.rpartition("/")[2] for name in places.files] == 3 * ["b2.csv"] + 2 * [
        "b10.parquet"
    ]
    assert list(places.rows) == [3, 5, 6, 1, 2]


def test_ports_and_ids_are_kept_only_on_request():
    ports = {"src_port": ["0x0b", "-"], "dst_port": [80.0, 53.0], "flow_id": [2**53 + 1, 7]}
    flows = pd.DataFrame({"src_ip": "a", "dst_ip": "b", "bytes": 1, **ports})
    assert read_flows(flows).identifiers == {}
    found = read_flows(flows, identifiers=True).take(np.array([1, 0])).identifiers
    assert {name: list(column) for name, column in found.items()} == {
        "source_port": [pd.NA, 11],
        "destination_port": [53, 80],
        "flow_id": ["7", "9007199254740993"],
    }


def test_a_table_says_how_it_was_read(frame):
    options = ReadOptions(ignore_columns="MIN_TTL")
    assert read_flows(frame, options).take(np.array([0])).options == options


def test_a_stream(frame, clean, assert_same):
    assert_same(read_flows(io.BytesIO(gzip.compress(frame.to_csv().encode()))), clean)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "# rotated\n",
        HEADER,
        ZEEK_COMMENTS,
        "#separator \\x09\n",
        "[\nNo matching flows\n]\n",
        '{"timestamp": "0", "event_type": "stats", "stats": {"uptime": 8}}\n',
    ],
)
def test_an_empty_log_is_no_error_on_request(text):
    with pytest.raises(NoFlows):
        read(text)
    table = read_flows(io.BytesIO(text.encode()), allow_empty=True)
    assert (len(table), len(table.places.rows), len(table.hosts.source)) == (0, 0, 0)


def test_a_wrong_or_missing_file_is_no_empty_log(tmp_path):
    with pytest.raises(InputError, match="no known format"):
        read_flows(io.BytesIO(b"name,age\n"), allow_empty=True)
    with pytest.raises(NoSuchFile):
        read_flows(tmp_path / "absent.csv", allow_empty=True)


def test_a_models_columns_are_not_guessed_again():
    learnt = Learnt(("app", "n", "q"), frozenset({"app"}), "table")
    rows = "".join(f"a,b,7,{n},443,{'many' if n else 1}\n" for n in range(30))
    text = f"src_ip,dst_ip,app,n,q,new\n{rows}"
    assert list(read(text).features) == ["app", "new"]
    table = read(text, learnt)
    assert (list(table.features), table.features["app"][0]) == (["app", "n", "q"], "7")
    with pytest.raises(InputError, match="row 2: 'n' holds 'few'"):
        read("src_ip,dst_ip,app,n,q\na,b,7,few,1\n", learnt)


def test_a_models_options_may_name_columns_that_are_gone():
    named = {"label_column": "y", "benign_label": "ok", "time_column": "t", "class_column": "k"}
    options = ReadOptions(source_column="a", destination_column="b", ignore_columns="x+z", **named)
    learnt = Learnt(("size",), options=options)
    table = read("a,b,size,z\nu,v,1,2\n", learnt)
    assert (list(table.features), table.labels, table.options) == (["size"], None, options)
    assert list(read("a,b,size,y\nu,v,1,ok\nu,v,1,no\n", learnt).labels.attack) == [False, True]
    with pytest.raises(InputError, match="unknown column 'z'"):
        read("a,b,size\nu,v,1\n", learnt, label_column="z")


def test_unclear_labels_do_not_stop_scoring():
    learnt = Learnt(("IN_BYTES",), options=ReadOptions(benign_label="fine"))
    text = HEADER + "a,b,1,1,bad\n"
    table = read(text, learnt)
    assert (table.labels, "labels are not used" in table.reading.warnings[0]) == (None, True)
    with pytest.raises(InputError, match="unknown benign_label"):
        read(text, learnt, benign_label="good")


def test_a_model_keeps_the_features_that_are_now_left_out():
    """It learnt CIDDS as a plain table, before that was a format, ports and all."""
    learnt = Learnt(("duration", "proto", "src_pt", "packets", "attacktype"), frozenset({"proto"}))
    table = read(
        "Date first seen,Duration,Proto,Src IP Addr,Src Pt,Dst IP Addr,Packets,Bytes,attackType\n"
        "2017-03-15 00:00:10,0.5,6,a,8830,b,3,46,1\n",
        learnt,
    )
    found = {name: column[0] for name, column in table.features.items()}
    assert found == {"duration": 0.5, "proto": "6", "src_pt": 8830, "packets": 3, "attacktype": 1}
    assert (list(table.hosts.names), table.time[0]) == (["a", "b"], 1489536010)


def test_a_models_json_field_may_be_unset_throughout():
    learnt = Learnt(("size", "packets", "dns_query"), frozenset({"dns_query"}), "table")
    table = read(json.dumps({"src_ip": "a", "dst_ip": "b", "size": 1, "packets": 2}), learnt)
    assert list(table.features["dns_query"]) == ["-"]
