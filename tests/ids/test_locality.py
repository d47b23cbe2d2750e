"""A flow's score depends only on the traffic that is connected to it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeps
from ids.flows.simulate import Traffic

ENDS = ["IPV4_SRC_ADDR", "IPV4_DST_ADDR"]
MODELS = {
    "default": {},
    "deep": {"depth": 2, "detector": "hbos", "pooling": "source"},
    "neighbours": {"detector": "nearest-neighbour", "sees": "both", "pooling": "both"},
    "as published": {"split": "random", "detector": "pca"},
    "replay": {"method": "replay", "cut": "class", "tasks": 2, "edges": "either"},
}
FLOWS = Traffic(12_000, hosts=200, links=600).frame()
each_model = pytest.mark.parametrize("name", MODELS)
sizes = st.sampled_from([1, 10, 150, 3000])


@cache
def model_of(name):
    return sweeps.train(FLOWS[:6000], epochs=20, **MODELS[name])


def assert_same(found, expected):
    np.testing.assert_allclose(found["score"], expected["score"], rtol=1e-6, atol=1e-4)
    assert found["attack"].tolist() == expected["attack"].tolist()


@each_model
@settings(max_examples=6)
@given(seed=st.integers(0, 999), own=sizes, others=sizes, spoofed=st.booleans())
def test_flows_among_other_hosts_change_no_score(name, seed, own, others, spoofed):
    file, unrelated = (FLOWS.sample(n, random_state=seed + n) for n in (own, others))
    unrelated = unrelated.assign(**{end: "other " + unrelated[end].astype(str) for end in ENDS})
    if spoofed:
        unrelated[ENDS[0]] = [f"spoofed {number}" for number in range(others)]
    together = model_of(name).score(pd.concat([unrelated, file], ignore_index=True))
    assert_same(together[others:], model_of(name).score(file))


@each_model
@settings(max_examples=4)
@given(seed=st.integers(0, 999), size=sizes)
def test_the_order_of_rows_changes_no_score(name, seed, size):
    file = FLOWS.sample(4 * size, random_state=seed)
    shuffled = model_of(name).score(file.sample(frac=1, random_state=seed))
    assert_same(shuffled.loc[file.index], model_of(name).score(file))


@pytest.mark.parametrize("size", [1, 10, 100])
def test_one_detector_serves_small_files_too(size):
    flows = Traffic(12_000).frame()
    later = flows[6000:9000]
    files = later.assign(
        **{
            e: later[e].astype(str) + (later.index // size).astype(str).map(" ".__add__)
            for e in ENDS
        }
    )
    benign = later["Label"] == 0

    def false_alarms(**settings):
        model = sweeps.train(flows[:6000], epochs=20, detector="nearest-neighbour", **settings)
        return model.score(files)["attack"][benign].mean()

    assert false_alarms() < 0.15
    assert false_alarms(split="random") > 0.5  # which knows only the whole graph
