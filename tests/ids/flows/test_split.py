from dataclasses import replace

import numpy as np
import pytest

from ids.errors import InputError
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.settings import Settings


@pytest.fixture(scope="module")
def table():
    table = read_flows(Traffic(flows=3000).frame())
    return replace(table, time=np.random.default_rng(0).random(len(table)))


def thirds(table, **settings):
    split = split_flows(table, Settings(**settings))
    return split.train, split.held_out[split.validation], split.held_out[split.test]


@pytest.mark.parametrize("rule", ["random", "time", "host"])
def test_every_flow_is_in_one_part(table, rule):
    np.testing.assert_array_equal(np.sort(np.concatenate(thirds(table, split=rule))), range(3000))


def test_each_class_is_split_70_10_20(table):
    codes = table.labels.classes.codes
    for rows, share in zip(thirds(table, split="random"), (0.7, 0.1, 0.2), strict=True):
        np.testing.assert_allclose(np.bincount(codes[rows]), share * np.bincount(codes), atol=1)


def test_split_seed_fixes_the_split(table):
    first, again, other = (
        list(thirds(table, split="random", split_seed=seed)[2]) for seed in (0, 0, 1)
    )
    assert first == again != other


def test_by_time_the_latest_are_tested(table):
    train, validation, test = (table.time[rows] for rows in thirds(table, split="time"))
    assert train.max() < validation.min() <= validation.max() < test.min()
    with pytest.raises(InputError, match="timestamps"):
        thirds(replace(table, time=None), split="time")


def test_by_host_no_source_is_in_two_parts(table):
    sources = [set(table.hosts.source[rows]) for rows in thirds(table, split="host")]
    assert sum(map(len, sources)) == len(set.union(*sources))


def test_the_paper_chooses_on_its_test_flows(table):
    _, validation, test = thirds(table, protocol="paper")
    assert list(validation) == list(test)
    assert len(test) == pytest.approx(900, abs=4)
