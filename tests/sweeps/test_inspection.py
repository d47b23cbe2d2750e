import json

import pytest

from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from sweeps.cli.inspection import show


@pytest.fixture(scope="module")
def flows():
    return Traffic(flows=1200).frame()


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(flows, as_json=False):
        show(read_flows(flows), as_json)
        return capsys.readouterr().out

    return run


def test_json(flows, shown):
    found = json.loads(shown(flows, as_json=True))
    assert (found["format"], found["flows"], found["hosts"]) == ("NetFlow", 1200, 44)
    assert (found["attacks"], len(found["features"])) == (flows["Label"].sum(), 39)
    assert found["memory_bytes"] > 1200 * 39 * 4


def test_text_says_what_was_left_out_and_repaired(flows, shown):
    text = shown(flows.assign(MIN_TTL=flows["MIN_TTL"].mask(flows.index < 3)))
    for fact in ("simulated", "1,200", "L4_DST_PORT: a port", "missing: MIN_TTL (3)", "Memory"):
        assert fact in text


def test_unlabelled_flows_are_counted(flows, shown):
    partly = flows.assign(Label=["unknown"] * 300 + [0] * 800 + [1] * 100, Attack="")
    found = json.loads(shown(partly, as_json=True))
    assert (found["flows"], found["unlabelled"], found["attacks"]) == (1200, 300, 100)
    assert "300 (25.0%): scored, but in no metric" in shown(partly)


def test_a_file_without_addresses_or_labels(flows, shown):
    bare = flows.drop(columns=["IPV4_SRC_ADDR", "IPV4_DST_ADDR", "Label", "Attack"])
    assert "edges=none" in shown(bare)
    found = json.loads(shown(bare, as_json=True))
    assert (found["hosts"], found["attacks"]) == (0, None)


def test_a_files_own_text_stays_text(flows, shown):
    text = shown(flows.assign(**{"[bold]x[/red]\x1b[2J": 1}))
    assert "[bold]x[/red]\\x1b[2J" in text
    assert "\x1b[2J" not in text
