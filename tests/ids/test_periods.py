"""Splits by time, and several splits of one dataset."""

from dataclasses import replace

import numpy as np
import pytest

from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.flows.split import split_flows
from ids.settings import Settings


@pytest.fixture(scope="module")
def table():
    table = read_flows(Traffic(6000, hosts=900, links=2000, attack_share=0.2).frame())
    return replace(table, time=np.random.default_rng(0).random(len(table)))


def rows_of(split):
    return split.train, split.held_out[split.validation], split.held_out[split.test]


def in_order(times):
    return times[0].max() < times[1].min() and times[1].max() < times[2].min()


def test_the_default_split_is_by_time_where_flows_have_times(table):
    assert in_order([table.time[rows] for rows in rows_of(split_flows(table, Settings()))])
    by_chance = split_flows(table, Settings(split="random")).train
    for without in (replace(table, time=None), replace(table, time=np.ones(len(table)))):
        np.testing.assert_array_equal(split_flows(without, Settings()).train, by_chance)
    np.testing.assert_array_equal(split_flows(table, Settings(protocol="paper")).train, by_chance)


@pytest.mark.parametrize("shift", [-1, 1])
def test_where_a_period_lacks_a_label_each_class_gives_its_own_latest_flows(table, shift):
    bursts = replace(table, time=table.time + shift * table.labels.attack)
    parts = rows_of(split_flows(bursts, Settings()))
    for name in table.labels.classes.categories:
        assert in_order([bursts.time[rows][table.labels.classes[rows] == name] for rows in parts])


@pytest.mark.parametrize("kind", ["time", "random", "host"])
def test_no_split_trains_or_chooses_on_a_flow_that_another_tests_on(table, kind):
    settings = Settings(split=kind, splits=3)
    splits = [rows_of(split_flows(table, settings, repeat=repeat)) for repeat in range(3)]
    tested = np.concatenate([test for *_, test in splits])
    assert sorted(tested) == sorted(rows_of(split_flows(table, Settings(split=kind)))[2])
    assert not any(np.isin(tested, rows).any() for split in splits for rows in split[:2])
    assert len({tuple(validation) for _, validation, _ in splits}) == 3
    assert kind != "time" or all(in_order([table.time[r] for r in split]) for split in splits)
