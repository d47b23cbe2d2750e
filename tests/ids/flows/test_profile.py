import json

import numpy as np
import pandas as pd
import pytest

from ids.flows.profile import profile
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic


@pytest.fixture(scope="module")
def flows():
    return Traffic(flows=4000, attack_share=0.1).frame()


def giveaways(flows):
    return [(one["kind"], one["name"]) for one in profile(read_flows(flows))["giveaways"]]


def test_counts_equal_those_of_pandas(flows):
    repeated = pd.concat([flows, flows[:1000]])
    found = json.loads(json.dumps(profile(read_flows(repeated))))
    ends = repeated[["IPV4_SRC_ADDR", "IPV4_DST_ADDR"]]
    assert (found["hosts"], found["pairs"]) == (ends.stack().nunique(), len(ends.drop_duplicates()))
    assert found["classes"] == repeated["Attack"].str.lower().value_counts().to_dict()
    portless = repeated.drop(columns=["L4_SRC_PORT", "L4_DST_PORT"])
    assert found["duplicate_share"] == pytest.approx(portless.duplicated().mean())


def test_a_planted_giveaway_is_found(flows):
    attack = flows["Label"] == 1
    assert ("feature", "MIN_TTL") in giveaways(flows.assign(MIN_TTL=np.where(attack, 254, 64)))
    one_attacker = flows.assign(IPV4_SRC_ADDR=flows["IPV4_SRC_ADDR"].mask(attack, "10.9.9.9"))
    assert ("host", "source 10.9.9.9") in giveaways(one_attacker)
    late = flows.assign(FLOW_START_MILLISECONDS=flows.index + 10_000 * attack)
    assert ("time", "start time") in giveaways(late)


def test_a_value_for_every_flow_is_no_giveaway(flows):
    unique = np.random.default_rng(0).permutation(len(flows))
    found = giveaways(flows.assign(DNS_QUERY_ID=unique, IN_BYTES=unique))
    assert not {"DNS_QUERY_ID", "IN_BYTES"} & {name for _, name in found}
