from dataclasses import replace

import numpy as np
import pytest

import sweeps
from ids.evaluation.drift import KnownTraffic
from ids.flows.simulate import Traffic

FLOWS = Traffic(16_000, attack_share=0.1).frame()
KNOWN, REST = FLOWS[:8000], FLOWS[8000:]


@pytest.fixture(scope="module", params=[{}, {"method": "replay", "cut": "class", "tasks": 2}])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift") / "model"
    sweeps.train(KNOWN, epochs=60, **request.param).save(folder)
    return sweeps.load_model(folder)


def test_random_files_of_the_same_traffic_get_hardly_a_notice(model):
    files = [REST.sample(size, random_state=n) for n in range(10) for size in (1, 30, 500, 6000)]
    assert np.mean([bool(model.drift(file)) for file in files]) <= 0.05


def test_the_feature_that_moved_is_named(model):
    changes = model.drift(REST.assign(IN_BYTES=REST["IN_BYTES"] * 50))
    first = next(change for change in changes if change["kind"] == "feature")
    assert (first["name"], first["among"], first["direction"]) == (
        "IN_BYTES",
        "all flows",
        "higher",
    )


@pytest.mark.parametrize(
    ("usual", "share", "flows", "direction"),
    [
        (0.6, 1, 1000, "higher"),  # not even twice the usual share
        (0.02, 0, 5000, "lower"),
        (0.02, 0, 100, None),
        (0.02, 0.03, 10**5, None),
    ],
)
def test_alerts_that_rise_or_fall_beyond_chance_are_noticed(usual, share, flows, direction):
    traffic = KnownTraffic(np.full((1, 2), usual), *np.empty((3, 0, 0)))
    alerts = np.arange(flows) < share * flows
    found = [change.direction for change in traffic.changes(alerts, None, [])]
    assert found == ([direction] if direction else [])


def test_a_model_that_flags_everything_says_so(model):
    broken = replace(model, trained=replace(model.trained, threshold=-1e9))
    assert broken.drift(REST)[0]["name"] == "share flagged"


def test_most_bursts_that_the_model_has_seen_are_no_drift():
    table = sweeps.read_flows(KNOWN)
    by_size = np.argsort(KNOWN["IN_BYTES"].to_numpy(), kind="stable")
    bursty = replace(table, time=np.argsort(by_size).astype(float))
    settings = {"sees": "flow", "detector": "nearest-neighbour", "split": "random"}
    windows = [table.take(rows) for rows in np.split(by_size, 8)]
    steady, in_bursts = (sweeps.train(each, **settings) for each in (table, bursty))
    assert all(map(steady.drift, windows))
    assert np.mean([bool(in_bursts.drift(window)) for window in windows]) < 0.5
