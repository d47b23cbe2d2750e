"""Each format's quirks, on rows written for these tests."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from ids.errors import InputError
from ids.flows.formats import FORMATS
from ids.flows.formats.base import spelling_keys
from ids.flows.read import ReadOptions, read_flows
from ids.flows.shared import QUANTITIES

UNSW_COLUMNS = FORMATS["UNSW-NB15"].headerless
CIC_2017 = (
    "Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, "
    "Flow Duration, Total Fwd Packets,Total Length of Fwd Packets,Flow Bytes/s, "
    "Fwd Header Length, Fwd Header Length, Label\n"
)
ZEEK_FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state local_orig missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes "
    "tunnel_parents"
)
ZEEK_ROWS = (
    "100.25 Ca 10.0.0.1 5000 10.0.0.2 80 tcp - - - - S0 - 0 S 1 60 0 0 -",
    "101.5 Cb fe80::1 5001 10.0.0.2 53 udp dns 0.5 30 90 SF - 0 Dd 1 58 1 118 (empty)",
)
NAMED = {"source_column": "from", "destination_column": "to", "label_column": "outcome"}


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def unsw_row(**cells):
    usual = {"srcip": "10.0.0.1", "dstip": "10.0.0.2", "proto": "tcp", "state": "FIN"}
    cells = usual | {"service": "-", "attack_cat": "", "Label": "0"} | cells
    return ",".join(cells.get(column, "7") for column in UNSW_COLUMNS) + "\r\n"


def cic_row(time="4/7/2017 9:05", rate="2.5", label="BENIGN"):
    return f"a-b,10.0.0.1,5000,10.0.0.2,80,6,{time},2000000,4,100,{rate},80,80,{label}\n"


def zeek_log(labels=None):
    rows = [line.replace(" ", "\t") for line in (f"#fields {ZEEK_FIELDS}", *ZEEK_ROWS)]
    if labels:
        ends = ("label   detailed-label", *labels)
        rows = [f"{row}   {end}" for row, end in zip(rows, ends, strict=True)]
    top = "#separator \\x09\n#set_separator\t,\n#path\tconn\n"
    return f"{top}{rows[0]}\n#types\ttime\tstring\n{rows[1]}\n{rows[2]}\n#close\t2020-01-01\n"


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_declarations_are_consistent(form):
    keys = [key for feature in form.features for key in set(spelling_keys(feature))]
    assert len(keys) == len(set(keys))
    assert not set(keys) & form.reasons.keys()
    terms = [term for terms in form.shared.values() for term in terms]
    assert {*form.words, *form.codes, *terms} <= set(form.feature_names.values())
    assert form.shared.keys() <= set(QUANTITIES)


def test_unsw_without_a_header(read_text):
    table = read_text(
        "\ufeff"
        + unsw_row(sport="0x000b", dsport="-", ct_ftp_cmd=" ", is_ftp_login="")
        + unsw_row(attack_cat=" Fuzzers ", Label="1", service="dns")
        + unsw_row(attack_cat="Fuzzers", Label="1")
        + unsw_row(attack_cat="Backdoors", Label="1")
    )
    assert (table.format, len(table.features)) == ("UNSW-NB15", 39)
    assert list(table.hosts.names) == ["10.0.0.1", "10.0.0.2"]
    assert list(table.labels.classes) == ["benign", "fuzzers", "fuzzers", "backdoor"]
    assert list(table.features["service"]) == ["-", "dns", "-", "-"]
    assert table.reading.repairs == {"missing": {"is_ftp_login": 1, "ct_ftp_cmd": 1}}
    assert {"stcpb", "dtcpb", "sport", "Stime", "attack_cat"} <= table.reading.left_out.keys()


def test_unsw_training_set_says_where_the_addresses_are(read_text):
    table = read_text(
        "id,dur,proto,spkts,smean,sinpkt,attack_cat\n1,0.5,udp,2,60,3,Normal\n2,1,tcp,4,80,5,DoS\n"
    )
    assert list(table.features) == ["proto", "dur", "Spkts", "smeansz", "Sintpkt"]
    assert list(table.labels.attack) == [False, True]
    with pytest.raises(InputError, match=r"UNSW-NB15_1\.csv"):
        table.require_hosts()


def test_cic_2017_as_published(read_text):
    text = CIC_2017 + cic_row(rate="Infinity") + cic_row("4/7/2017 2:30", "NaN", "Web Attack – XSS")
    table = read_text((text + ("," * 13 + "\n") * 5).encode("cp1252"))
    assert list(table.labels.classes) == ["benign", "web attack xss"]
    np.testing.assert_array_equal(table.features["Flow Bytes/s"], [np.inf, np.nan])
    assert list(table.time) == [seconds(2017, 7, 4, 9, 5), seconds(2017, 7, 4, 14, 30)]
    assert table.reading.rows_skipped == 5
    assert table.reading.left_out["Fwd Header Length"] == "repeats another column"


@pytest.mark.parametrize(
    "counters",
    [
        "Tot Fwd Pkts,TotLen Fwd Pkts,Flow Byts/s,Fwd Header Len,Fwd Header Length.1",
        "Total Fwd Packet,Total Length of Fwd Packet,Flow Bytes/s,Fwd Header Length,id",
    ],
)
def test_later_cic_spellings_give_the_same_table(read_text, assert_same, counters):
    header = "Flow ID,Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,"
    header += f"{counters},Label\n"
    later = header + cic_row("04/07/2017 09:05:00 AM") + header + cic_row("04/07/2017 02:30:00 PM")
    expected = read_text(CIC_2017 + cic_row() + cic_row("4/7/2017 2:30"))
    assert_same(read_text(later), expected)


def test_cic_with_integers_for_addresses_and_times(read_text):
    table = read_text(CIC_2017 + "1,12,5000.0,7.0,80.0,6.0,181,9.0,4.0,100.0,2.5,80,80,BENIGN\n")
    assert list(table.hosts.names) == ["12", "7"]
    assert table.time is None


def test_cic_for_machine_learning_says_where_the_addresses_are(read_text):
    table = read_text(
        " Destination Port, Flow Duration, Idle Min, Idle Max, Idle Std, Label\n80,1,2,3,4,BENIGN"
    )
    with pytest.raises(InputError, match="GeneratedLabelledFlows"):
        table.require_hosts()


def test_cicflowmeter_output_that_nobody_has_labelled(read_text):
    assert read_text(CIC_2017 + cic_row(label="No Label")).labels is None


def test_iot23(read_text):
    table = read_text(zeek_log(["Benign   -", "Malicious   C&C"]))
    assert list(table.labels.classes) == ["benign", "c&c"]
    assert list(table.features["history"]) == ["S", "Dd"]
    np.testing.assert_array_equal(table.features["duration"], [np.nan, 0.5])
    assert list(table.time) == [100.25, 101.5]


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_zeek_json_omits_unset_fields(read_text, assert_same, gap):
    def typed(cell):
        return json.loads(cell) if cell.replace(".", "", 1).isdigit() else cell

    records = [
        {f: typed(c) for f, c in zip(ZEEK_FIELDS.split(), row.split(), strict=True) if c != "-"}
        | {"label": "Benign"}
        for row in ZEEK_ROWS
    ]
    expected = read_text(zeek_log(["Benign   -"] * 2))
    assert_same(read_text(gap.join(map(json.dumps, records))), expected)
    alone = read_text(json.dumps(records[0] | {"ts": "1970-01-01T00:01:40.250000Z"}))
    assert (list(alone.features), list(alone.time)) == (list(expected.features), [100.25])


def test_zeeks_other_logs_are_not_flows(refusal):
    record = {"ts": 1, "id.orig_h": "a", "id.resp_h": "b", "proto": "udp", "query": "example.org"}
    assert "no known format" in refusal(json.dumps(record))


def test_zeek_without_labels(read_text):
    table = read_text(zeek_log())
    assert (table.format, len(table), table.labels) == ("Zeek", 2, None)


def test_ctu13(read_text):
    row = "2011/08/10 09:46:59.500000,1.5,tcp,10.0.0.1,0x0303,   ->,10.0.0.2,80,S_RA,0,,4,300,150,"
    labels = ("Background-TCP-Attempt", "From-Botnet-V42-TCP-CC", "From-Normal-V42-Lab")
    table = read_text(
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,TotPkts,TotBytes,"
        "SrcBytes,Label\n" + "".join(f"{row}flow={label}\n" for label in labels)
    )
    assert list(table.labels.classes) == ["benign", "botnet", "benign"]
    assert table.features["Dir"][0] == "->"
    assert table.time[0] == seconds(2011, 8, 10, 9, 46, 59) + 0.5


def test_netflow_values_past_float32_are_infinite(frame, read_text):
    table = read_text(frame.assign(IN_BYTES=2.75e27, OUT_BYTES=1e300).to_csv())
    assert table.features["IN_BYTES"][0] == np.float32(2.75e27)
    assert table.reading.repairs == {"infinite": {"OUT_BYTES": len(frame)}}


def test_a_column_that_the_format_lacks_is_used_only_on_request(frame, read_text, caplog):
    text = frame.assign(encoded=frame["Label"]).to_csv()
    assert "encoded" not in read_text(text).features
    assert "'encoded'" in caplog.text
    assert "encoded" in read_text(text, extra_columns="Encoded").features


def test_renamed_columns_of_a_known_format(frame, clean, read_text, assert_same):
    names = {"IPV4_SRC_ADDR": "from", "IPV4_DST_ADDR": "to", "Label": "outcome"}
    assert_same(read_text(frame.rename(columns=names).to_csv(), **NAMED), clean)


def test_the_usual_label_is_no_feature_when_another_is_named(frame, clean, read_text, assert_same):
    assert_same(read_text(frame.to_csv(), label_column="Attack"), clean)


def test_any_other_table(read_text, refusal):
    text = (
        ",timestamp,from,to,SrcPort,gateway,seen,flow_id,Octets,App,attack_type,outcome\n"
        "0,2024-01-31 13:00:00,a,b,5000,10.0.0.9,2024-01-31,17,1.5,web,none,normal\n"
        "1,2024-01-31 13:00:02,b,c,5001,10.0.0.9,2024-01-31,18,2,DNS,scan,scan\n"
    )
    assert "--set source_column=NAME" in refusal(text)
    table = read_text(text, **NAMED)
    assert (table.format, list(table.features)) == ("table", ["octets", "app"])
    assert (table.categorical, list(table.features["app"])) == ({"app"}, ["web", "dns"])
    assert list(table.time - seconds(2024, 1, 31, 13)) == [0, 2]
    assert read_text(text, **NAMED, text_columns="octets").categorical == {"octets", "app"}
    assert "did you mean 'outcome'" in refusal(text, **NAMED | {"label_column": "outcom"})


def test_numbers_with_units_are_not_taken_for_categories(refusal):
    assert "row 2: 'size' holds '1.2 M'" in refusal("from,to,size,outcome\na,b,1.2 M,0\n", **NAMED)


def test_common_names_do_not_make_a_known_format(read_text):
    text = "src_ip,dst_ip,protocol,bytes,packets,label\na,b,6,100,2,0\n"
    table = read_text(text, source_column="src_ip", destination_column="dst_ip")
    assert (table.format, list(table.features)) == ("table", ["protocol", "bytes", "packets"])


def test_a_dataframes_dates_and_a_last_line_without_an_end(read_text):
    flows = pd.DataFrame({"time": [pd.Timestamp("2024-01-31 13:00Z")], "app": "web", "outcome": 0})
    options = {"label_column": "outcome"}
    for table in (
        read_flows(flows, ReadOptions(**options)),
        read_text(flows.to_csv().strip(), **options),
    ):
        assert (list(table.time), table.categorical) == ([seconds(2024, 1, 31, 13)], {"app"})


def test_a_date_that_could_be_either_way_round_is_not_used(read_text):
    table = read_text("time,from,to,n,outcome\n01/02/2024 10:00,a,b,1,0\n", **NAMED)
    assert table.time is None
    assert "row 2" in table.reading.no_time
