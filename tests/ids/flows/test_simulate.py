from dataclasses import replace

import pytest

from ids.errors import InputError
from ids.flows.profile import profile
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic

TRAFFIC = Traffic(flows=5000)


def test_the_shape_is_the_one_asked_for_and_no_feature_or_host_separates_the_labels():
    found = profile(read_flows(TRAFFIC.frame()))
    assert (found["flows"], found["hosts"], found["pairs"]) == (5000, 44, 191)
    assert found["attacks"] / 5000 == pytest.approx(TRAFFIC.attack_share, abs=0.015)
    alone = [one for one in found["giveaways"] if one["kind"] in ("feature", "host")]
    assert all(one["balanced_accuracy"] < 0.95 for one in alone)


def test_seed_and_period_decide_the_flows():
    first, later = TRAFFIC.frame(), replace(TRAFFIC, period=1).frame()
    assert first.equals(TRAFFIC.frame())
    assert not first.equals(replace(TRAFFIC, seed=1).frame())
    assert not first.equals(later)
    ends = ["IPV4_SRC_ADDR", "IPV4_DST_ADDR"]
    assert set(first[ends].itertuples(index=False)) == set(later[ends].itertuples(index=False))


def test_a_saved_file_is_still_marked_as_simulated(tmp_path, assert_same):
    table = read_flows(TRAFFIC.write_csv(str(tmp_path / "flows.csv")))
    assert table.simulated
    assert_same(table, read_flows(TRAFFIC.frame()))
    assert not read_flows(TRAFFIC.frame().assign(Dataset="NF-UNSW-NB15-v2")).simulated


def test_an_impossible_network_is_refused():
    with pytest.raises(InputError, match="cannot simulate"):
        Traffic(hosts=8, links=1000).frame()
