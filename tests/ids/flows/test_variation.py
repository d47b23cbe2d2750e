"""Files as people save them give the table that the clean file gives."""

import csv
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ids.flows.read import read_flows
from ids.flows.reading import delimited

LABELS = [("0", "1"), ("0.0", "1.0"), ("False", "TRUE"), (" Benign", "attack "), ("no", "yes")]


@settings(max_examples=60)
@given(st.data())
def test_any_mix_of_ordinary_variation(frame, clean, assert_same, tmp_path_factory, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    case, pad = one_of(str, str.upper, str.lower), one_of("", " ")
    delimiter, decimal = one_of((",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","))
    varied = frame[data.draw(st.permutations(list(frame)))].assign(
        Label=np.array(one_of(*LABELS))[frame["Label"]],
        Attack=pad + frame["Attack"].map(case),
        L4_SRC_PORT=frame["L4_SRC_PORT"].map(one_of(str, hex)),
    )
    header, *rows = (
        varied.rename(columns=lambda name: pad + case(name))
        .to_csv(
            sep=delimiter,
            decimal=decimal,
            index=one_of(False, True),
            quoting=one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        )
        .splitlines()
    )
    asides = st.sampled_from(["", "  ", "# a note", header, delimiter * header.count(delimiter)])
    for row, aside in data.draw(st.lists(st.tuples(st.integers(0, len(rows)), asides), max_size=4)):
        rows.insert(row, aside)
    title = one_of([], ["Flows of the lab, week 3", ""], [f"sep={delimiter}"])
    line_end = one_of("\n", "\r\n", "\r")
    text = line_end.join([*title, header, *rows]) + one_of("", line_end)

    path = tmp_path_factory.mktemp("varied") / "flows.csv"
    path.write_bytes(text.encode(one_of("utf-8", "utf-8-sig")))
    with patch.object(delimited, "BLOCK_BYTES", one_of(2_000, 1 << 20)):
        assert_same(read_flows(path), clean)


def test_files_joined_end_to_end(frame, clean, read_text, assert_same):
    halves = [half.to_csv(index=False).encode("utf-8-sig") for half in (frame[:50], frame[50:])]
    assert_same(read_text(b"".join(halves)), clean)


def test_utf16_needs_its_encoding_named(frame, clean, read_text, refusal, assert_same):
    text = frame.to_csv(sep="\t").encode("utf-16")
    assert "--set encoding=utf-16" in refusal(text)
    assert_same(read_text(text, encoding="utf-16"), clean)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("-", np.nan),
        (" n/a ", np.nan),
        ("-Infinity", -np.inf),
        ("0x1B", 27),
        ("1\xa0022.5", 1022.5),
    ],
)
def test_spellings_of_numbers(frame, read_text, cell, value):
    table = read_text(frame.assign(IN_BYTES=[cell] + ["3"] * (len(frame) - 1)).to_csv())
    np.testing.assert_array_equal(table.features["IN_BYTES"][:2], [value, 3])


def test_spellings_of_one_address_are_one_host(frame, read_text):
    sources = ["2001:DB8::1", "2001:db8:0:0:0:0:0:1", "::ffff:10.0.0.1"]
    table = read_text(frame[:3].assign(IPV4_SRC_ADDR=sources, IPV4_DST_ADDR=" 10.0.0.1").to_csv())
    assert list(table.hosts.names) == ["10.0.0.1", "2001:db8::1"]
    assert list(table.hosts.source) == [1, 1, 0]


def test_many_hosts_and_classes_keep_their_names(frame, small_blocks, monkeypatch):
    monkeypatch.setattr("ids.flows.reading.columns._FEWEST_PENDING", 10)
    many = frame.sample(400, replace=True, random_state=0).assign(Label=1)
    sources, kinds = ([f"{word} {n % 300}" for n in range(400)] for word in ("host", "scan"))
    table = read_flows(many.assign(IPV4_SRC_ADDR=sources, Attack=kinds))
    assert list(table.hosts.names[table.hosts.source]) == sources
    assert list(table.labels.classes) == kinds
    assert table.hosts.source.dtype == np.int32
