"""What could be misread is named, with its file and row."""

import gzip

import pytest

from ids.errors import InputError
from ids.flows.read import ReadOptions, read_flows
from ids.flows.reading import limits

HEADER = "IPV4_SRC_ADDR,IPV4_DST_ADDR,IN_BYTES,IN_PKTS,Label\n"


def flows(*labels):
    return HEADER + "".join(f"10.0.0.1,10.0.0.2,60,1,{label}\n" for label in labels)


@pytest.mark.parametrize(
    "labels",
    [
        ("0", "1", "2"),
        ("0", "1", "-1"),
        ("0", "1", "0.5"),
        ("0", "1", "review"),
        ("Benign", "DoS", "NonDoS"),
        ("Benign", "DoS", "Bening"),
        ("Benign", "DoS", "BEN"),
        ("Benign", "DoS", "not an attack"),
        ("DoS", "DoS", "green"),
    ],
)
def test_a_label_that_could_be_either(refusal, labels):
    assert "flows.csv, row 4: the label" in refusal(flows(*labels))


def test_benign_label_settles_it(read_text, refusal):
    table = read_text(flows("green", "red", "Blue"), benign_label="Green+blue")
    assert list(table.labels.classes) == ["benign", "red", "benign"]
    assert list(read_text(flows("1", "-1", "0"), benign_label="1").labels.attack) == [0, 1, 1]
    assert "did you mean 'green'" in refusal(flows("green", "red"), benign_label="gren")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (flows("Benign", "Teardrop"), "row 3: took the labels 'teardrop' for attacks"),
        (flows("Benign", "DoS Hulk", "DoS Hu"), "row 4: is the class 'dos hu' a cut-off"),
        (flows("0,Benign", "0,DoS").replace("Label", "Label,Attack"), "row 3: labelled benign but"),
    ],
)
def test_labels_that_are_readable_but_odd_are_warned_of(read_text, caplog, text, warning):
    assert warning in read_text(text).reading.warnings[0]
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("10.0.0.1,10.0.0.2,many,1,0", "'IN_BYTES' holds 'many'"),
        ('10.0.0.1,10.0.0.2,"1,200",1,0', "thousands separators"),
        ("10.0.0.1,10.0.0.2,6", "cut short"),
        ("10.0.0.1,10.0.0.2,\0\0,1,0", "NUL bytes"),
        ("10.0.0.1,10.0.0.2,1,200,1,0", "6 columns, not 5"),
        (",10.0.0.2,60,1,0", "source address is missing"),
        ('10.0.0.1,10.0.0.2,60,1,"0\n10.0.0.1,10.0.0.2,60,1,0\n', "opens a quote"),
    ],
)
def test_a_bad_row_is_named_as_an_editor_numbers_it(refusal, small_blocks, row, problem):
    good = flows(*"01" * 100) + "\n# a note\n" + flows(*"01")
    message = refusal(f"A title\n{good}{row}")
    assert "flows.csv, row 208: " in message
    assert problem in message


def test_a_mark_that_could_set_off_thousands(read_text, refusal):
    text = flows("0").replace(",", ";").replace(";60;", ";1.250;")
    assert "--set decimal=" in refusal(text)
    assert read_text(text, decimal="point").features["IN_BYTES"][0] == 1.25


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no flows"),
        ("10.0.0.1,10.0.0.2,60,1,0\n", "has no header"),
        (flows("0,1").replace("Label", "Label,label"), "are both the label"),
        (
            '{"id.orig_h": "a", "id.resp_h": "b", "proto": "tcp"}\n{"id.or',
            "row 2: is not one whole",
        ),
        (gzip.compress(flows(*"01" * 50).encode())[:-20], "cannot read"),
        (b"\xd4\xc3\xb2\xa1\x02\x00\x04\x00", "flow exporter"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("x" * (2 * limits.LINE_BYTES), "a line of more than"),
        ("a," * limits.COLUMNS, "more than 2,000 columns"),
    ],
    ids=range(10),
)
def test_files_that_hold_no_flows(refusal, text, cause):
    assert cause in refusal(text)


def test_a_file_that_unpacks_without_end(refusal, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 1000)
    assert "unpacks to more than" in refusal(gzip.compress(flows(*"0" * 50_000).encode()))


def test_bad_arguments(frame, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_flows(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="no flow files"):
        read_flows(tmp_path / "*.csv")
    with pytest.raises(InputError, match="keeps none"):
        read_flows(frame, sample=1e-9)
    with pytest.raises(InputError, match="unknown encoding"):
        ReadOptions(encoding="utf-9")
