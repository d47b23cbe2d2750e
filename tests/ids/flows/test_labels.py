"""Labels as people write them, some of which decide nothing."""

import numpy as np
import pytest

from ids.flows.profile import profile
from ids.flows.read import read_flows

ARGUS = "SrcAddr,DstAddr,Proto,TotPkts,Label\n"
ZEEK = "id.orig_h,id.resp_h,proto,orig_pkts,label,detailedlabel\n"


def flows(*labels, header="src_ip,dst_ip,proto,packets,label\n"):
    return header + "".join(f"10.0.0.1,10.0.0.2,tcp,1,{label}\n" for label in labels)


@pytest.mark.parametrize("label", ["", "-", "Unknown", "outlier", "SUSPICIOUS", "Background"])
@pytest.mark.parametrize("decided", [("0", "1"), ("Benign", "DoS")])
def test_an_undecided_label_is_neither_benign_nor_attack(read_text, label, decided):
    table = read_text(flows(label, *decided))
    assert list(table.labels.known) == [False, True, True]
    assert list(table.labels.benign) == [False, True, False]
    assert list(table.labels.attack) == [False, False, True]
    found = profile(table)
    assert (found["flows"], found["attacks"], found["unlabelled"]) == (3, 1, 1)
    assert (sum(found["classes"].values()), found["warnings"]) == (2, [])


def test_flows_that_are_all_undecided_have_no_labels(read_text):
    found = profile(read_text(flows("unknown", "")))
    assert (found["attacks"], found["unlabelled"]) == (None, 2)


def test_options_name_more_undecided_labels_or_decide_them(read_text):
    text = flows("normal", "grey", "background", "scan", "unknown")
    table = read_text(text, unlabelled_label="Grey", benign_label="normal+background")
    assert list(table.labels.classes) == ["benign", "unlabelled", "benign", "scan", "unlabelled"]


def test_ctu13s_background_is_benign_unless_set_aside(read_text):
    text = flows("flow=Background-UDP", "flow=From-Normal-V42", "flow=From-Botnet", header=ARGUS)
    assert list(read_text(text).labels.classes) == ["benign", "benign", "botnet"]
    table = read_text(text, unlabelled_label="Background")
    assert list(table.labels.classes) == ["unlabelled", "benign", "botnet"]


def test_the_class_column_only_names_attacks(read_text):
    rows = ("Benign,Dropbox", "Background,(empty)", "Malicious,Scan", "Malicious,Unknown", ",Scan")
    table = read_text(flows(*rows, header=ZEEK))
    assert list(table.labels.classes) == ["benign", "unlabelled", "scan", "attack", "unlabelled"]
    assert table.reading.warnings == []


def test_an_option_names_the_class_column(read_text):
    text = flows("0,ok", "1,Teardrop", header="src_ip,dst_ip,proto,packets,label,family\n")
    table = read_text(text, class_column="family")
    assert list(table.labels.classes) == ["benign", "teardrop"]
    assert "family" not in table.features


@pytest.mark.parametrize(
    ("labels", "header"),
    [
        (("Normal", "Abnormal"), ARGUS),
        (("NonAttack", "Attack"), ARGUS),
        (("non-malicious", "malicious"), ARGUS),
        (("Botnet - Attempted", "Botnet"), "Src IP,Dst IP,Protocol.1,Protocol,Label\n"),
    ],
)
def test_patterns_match_whole_words(read_text, labels, header):
    assert list(read_text(flows(*labels, header=header)).labels.attack) == [False, True]


def test_a_word_inside_another_is_no_familiar_attack(refusal):
    assert "'reconnect' could mean" in refusal(flows("DoS", "Reconnect"))


@pytest.mark.parametrize("key", ["benign_label", "unlabelled_label"])
def test_a_typo_among_the_listed_labels_is_refused(refusal, key):
    message = refusal(flows("Normal", "Backups", "DoS"), **{key: "Normal+Bakups"})
    assert f"unknown {key} 'bakups': did you mean 'backups'" in message


def test_a_typo_is_refused_where_the_format_knows_the_label(refusal):
    text = flows("flow=Background-UDP", "flow=From-Botnet", header=ARGUS)
    assert "did you mean 'background'" in refusal(text, benign_label="Normal+Backgrund")


def test_a_listed_label_may_be_absent(read_text):
    table = read_text(flows("green", "red"), benign_label="green+blue")
    assert list(table.labels.attack) == [False, True]
    assert "'blue'" in table.reading.warnings[0]


def test_unlabelled_flows_hide_no_giveaway(frame):
    label = np.resize(["benign", "attack", "unknown", "unknown"], len(frame))
    table = read_flows(frame.assign(Label=label, Attack="", MIN_TTL=1 * (label != "benign")))
    found = {one["name"]: one["balanced_accuracy"] for one in profile(table)["giveaways"]}
    assert found["MIN_TTL"] == 1
