"""How flagged flows become alerts, and what an alert says."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sweeps
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from sweeps.scoring.alerts import Alerts
from sweeps.scoring.score import score

START = 1_700_000_000
HOUR = 3600


def flows(source, destination, seconds, port=443, **features):
    """Zeek's flows, which are ordinary but for `features`."""
    ends = {"id.orig_h": source, "id.resp_h": destination, "id.resp_p": port}
    frame = pd.DataFrame({"ts": START + np.asarray(seconds), **ends})
    rng, count = np.random.default_rng(0), len(frame)
    ordinary = {
        "proto": "tcp",
        "conn_state": np.where(np.arange(count) % 50 == 49, "REJ", "SF"),
        "duration": rng.uniform(1, 2, count),
        **{name: rng.integers(900, 1100, count) for name in ("orig_bytes", "resp_bytes")},
        **{name: rng.integers(5, 8, count) for name in ("orig_pkts", "resp_pkts")},
    }
    return frame.assign(**ordinary | features)


def hosts(count, prefix="10.1"):
    return [f"{prefix}.{n // 256}.{n % 256}" for n in range(count)]


def train(**settings):
    known = flows(hosts(20) * 50, hosts(10, "10.2") * 100, range(1000), label="Benign")
    known.loc[::20, ["label", "resp_pkts"]] = "Malicious", 500
    return sweeps.train(known, **{"sees": "flow"} | settings)


@pytest.fixture(scope="module")
def model():
    return train()


def alerts_of(model, *files):
    """As if every flow were flagged, with its `score` column as the score."""
    alerts = Alerts(model.trained)
    for frame in files:
        table = read_flows(
            frame.drop(columns="score", errors="ignore"), learnt=model.learnt(), identifiers=True
        )
        scores = frame["score"].fillna(0) if "score" in frame else np.zeros(len(frame))
        alerts.add(table, np.asarray(scores), np.ones(len(frame), bool))
    found = alerts.table().to_pylist()
    return [alert | {"features": json.loads(alert["features"])} for alert in found]


def who(alerts):
    return [(a["kind"], a["source"], a["destination"], a["flows"]) for a in alerts]


def test_a_long_conversation_is_one_alert_in_both_directions_and_across_files(model):
    day = flows(["b", "a"] * 3000, ["a", "b"] * 3000, np.arange(6000) * 14)
    (alert,) = alerts_of(model, day[3001:], day[:3001])
    assert who([alert]) == [("conversation", "b", "a", 6000)]
    assert [alert[key].timestamp() - START for key in ("time", "last_time")] == [0, 5999 * 14]
    assert (alert["ports"], alert["peers"]) == ([443], None)


def test_a_quiet_hour_ends_an_alert(model):
    alerts = alerts_of(model, flows("a", "b", [2 * HOUR + 1, 0, HOUR, 9]))
    assert [(a["time"].timestamp() - START, a["flows"]) for a in alerts] == [(0, 3), (7201, 1)]


def test_a_scan_and_a_spoofed_flood_are_one_alert_each_and_hide_no_conversation(model):
    parts = (
        flows("scanner", hosts(3000), range(3000), port=23, score=2.0),
        flows(hosts(4000, "66.6"), "victim", range(4000), score=3.0),
        flows("scanner", "master", range(500), score=1.0),
        flows("a", "b", range(900), port=np.arange(900), score=np.linspace(0, 4, 900)),
    )
    alerts = alerts_of(model, pd.concat(parts))
    assert who(alerts) == [
        ("conversation", "a", "b", 900),
        ("many-to-one", None, "victim", 4000),
        ("one-to-many", "scanner", None, 3000),
        ("conversation", "scanner", "master", 500),
    ]
    ports, flood, scan, _ = alerts
    assert (ports["score"], ports["row"], ports["port_count"]) == (4, 8399, 900)
    assert (flood["peer_count"], flood["peers"]) == (4000, hosts(5, "66.6"))
    assert (scan["peer_count"], scan["ports"]) == (3000, [23])


def test_a_few_peers_or_peers_on_different_days_stay_conversations(model):
    few = flows("a", hosts(4), range(4))
    daily = flows(hosts(6, "10.3"), "server", np.arange(6) * 24 * HOUR)
    assert [alert["kind"] for alert in alerts_of(model, few, daily)] == ["conversation"] * 10


def test_flows_without_times_or_ports_are_grouped_by_their_hosts(model):
    timed = flows("a", ["b", "c", "b"], [0, 1, 9 * HOUR])
    bare = timed.drop(columns=["ts", "id.resp_p"])
    alerts = alerts_of(model, bare)
    assert who(alerts) == [("conversation", "a", "b", 2), ("conversation", "a", "c", 1)]
    assert (alerts[0]["time"], alerts[0]["ports"]) == (None, None)
    assert len(alerts_of(model, bare, timed)) == 2 + 3


def test_flows_without_addresses_are_grouped_by_time():
    frame = Traffic(400, attack_share=0.3).frame()
    model = sweeps.train(frame, frame, method="replay", edges="none", epochs=2)
    (alert,) = alerts_of(model, frame.filter(regex="^(?!IPV4|FLOW_START|FLOW_END)"))
    assert who([alert]) == [("conversation", None, None, 400)]


@pytest.mark.parametrize("encoding", ["standard", "one-hot"])
def test_an_alert_names_what_sets_it_apart_in_the_files_own_words_and_units(encoding):
    upload = flows("a", "b", range(5), orig_bytes=[9e6, 1000, 7e6, 8e6, 9e6], score=2.0)
    refused = flows("a", "c", range(4), conn_state=["SF", "REJ", "REJ", "S0"], score=1.0)
    plain = flows("a", "d", range(99))
    frame = pd.concat([upload, refused, plain]).rename(columns={"orig_bytes": "Orig Bytes"})
    upload, refused, plain = (a["features"] for a in alerts_of(train(features=encoding), frame))

    assert next(iter(upload)) == "Orig Bytes"
    assert upload["Orig Bytes"] == {
        "value": 8_000_000,
        "benign": pytest.approx(1000, abs=15),
        "benign_range": pytest.approx([910, 1090], abs=10),
    }
    assert next(iter(refused.items())) == ("conn_state", {"value": "rej", "benign": "sf"})
    assert plain == {}


def test_an_alert_inside_the_benign_range_names_what_is_near_its_edge(model):
    (alert,) = alerts_of(model, flows("a", "b", range(99), resp_bytes=925))
    assert {name: found["value"] for name, found in alert["features"].items()} == {
        "resp_bytes": 925
    }


def test_a_model_that_kept_no_benign_values_compares_with_its_training_flows(model):
    old = replace(model, trained=replace(model.trained, usual=None))
    (alert,) = alerts_of(old, flows("a", "b", range(99), orig_bytes=np.inf, resp_bytes=3))
    assert alert["features"] == {
        "resp_bytes": {"value": 3, "benign": pytest.approx(1000, abs=15)},
        "orig_bytes": {"value": None, "benign": pytest.approx(1000, abs=15)},
    }


def test_an_encoding_that_cannot_be_undone_gives_the_alerts_values_alone():
    (alert,) = alerts_of(train(features="paper"), flows("a", "b", range(9), resp_pkts=800))
    assert next(iter(alert["features"].items())) == ("resp_pkts", {"value": 800})


@pytest.mark.parametrize(
    ("space", "name"), [("shared", "source_bytes"), ("ranked", "orig_ip_bytes")]
)
def test_a_model_of_several_formats_explains_the_flows_of_each(space, name):
    netflow = Traffic(600, attack_share=0.3).frame()
    zeek = flows(hosts(20) * 15, "b", range(300), label=["Benign", "Malicious", "Benign"] * 100)
    zeek["orig_ip_bytes"] = zeek["resp_ip_bytes"] = zeek["orig_bytes"] + 300
    model = sweeps.train(zeek, netflow, method="replay", space=space, epochs=2)
    large, *others = alerts_of(
        model, netflow, flows("x", "y", range(9), orig_ip_bytes=9e8, resp_ip_bytes=1300, score=1.0)
    )
    assert large["features"][name]["value"] == 9e8
    assert any(alert["features"] for alert in others)


def test_alerts_are_the_same_in_every_format_and_replace_earlier_ones(model, tmp_path):
    model.save(tmp_path / "model")
    odd = flows("=cmd", hosts(9), range(9), resp_pkts=500, orig_bytes=5, conn_state="S0")
    odd.to_csv(data := tmp_path / "conn.csv", index=False)
    for name in ("a.jsonl", "a.parquet", "a.csv") * 2:
        score(str(tmp_path / "model"), [str(data)], alerts=str(tmp_path / name))

    alert = json.loads((tmp_path / "a.jsonl").read_text())
    assert (alert["source"], alert["time"]) == ("=cmd", "2023-11-14T22:13:20.000000Z")
    assert "destination" not in alert
    (row,) = pd.read_csv(tmp_path / "a.csv").to_dict("records")
    (record,) = pd.read_parquet(tmp_path / "a.parquet").to_dict("records")
    assert (row["source"], record["source"]) == ("'=cmd", "=cmd")
    assert json.loads(row["features"]) == json.loads(record["features"]) == alert["features"] != {}
    assert json.loads(row["peers"]) == list(record["peers"]) == alert["peers"]


def test_a_real_days_flagged_flows_make_few_alerts(real_flows, tmp_path):
    campus = real_flows / "later/ctu-campus"
    trained = sweeps.train(campus / "earlier.conn.log.labeled.gz", sees="flow")
    trained.save(tmp_path / "model")
    later = str(campus / "later-2.conn.log.labeled.gz")
    score(str(tmp_path / "model"), [later], alerts=str(tmp_path / "alerts.jsonl"))
    alerts = pd.read_json(tmp_path / "alerts.jsonl", lines=True)
    assert alerts["flows"].sum() == trained.score(later)["attack"].sum() > 20 * len(alerts)
    assert alerts["score"].is_monotonic_decreasing
