from dataclasses import replace

import numpy as np
import pytest

from ids.continual.config import ReplayConfig
from ids.continual.data import prepare
from ids.errors import InputError
from ids.flows.read import read_flows
from ids.flows.space import rank_features


def with_columns(table, *names):
    return replace(table, features={name: table.features[name] for name in names})


def flows_in(task):
    return len(task.training.flows) + len(task.held_out.flows)


def test_tasks_in_one_format_use_the_columns_they_all_have(periods, two_tasks):
    assert two_tasks.space.width == len(periods[0].features)
    narrow = prepare([periods[0], with_columns(periods[1], "IN_PKTS", "PROTOCOL")], ReplayConfig())
    assert set(narrow.space.encoders[0].columns) == {"IN_PKTS", "PROTOCOL"}


def test_two_formats_meet_in_the_shared_quantities(real_flows):
    files = ("cicids2017-web-attacks.zip", "unsw-nb15-head.csv")
    tables = [read_flows(real_flows / file) for file in files]
    data = prepare(tables, ReplayConfig(space="shared"))
    wider = prepare(tables, ReplayConfig()).space.encoders[0]
    assert wider.columns == (*data.space.encoders[0].columns, "protocol")
    assert {"duration_seconds", "source_bytes"} <= set(data.space.encoders[0].columns)
    assert {task.training.flows.features.shape[1] for task in data.training} == {data.space.width}


@pytest.mark.parametrize("space", ["shared", "ranked"])
def test_scaling_is_the_first_tasks_alone(periods, space):
    config = ReplayConfig(space=space)
    one, other = (prepare([periods[0], later], config) for later in periods[1:3])
    np.testing.assert_array_equal(
        one.training[0].training.flows.features, other.training[0].training.flows.features
    )
    first, second = (
        np.abs(task.training.flows.features.mean(axis=0)).max() for task in one.training
    )
    assert first < 0.1 < second


def test_tasks_with_no_common_feature_are_refused_unless_ranked(periods):
    tables = [with_columns(periods[0], "IN_PKTS"), with_columns(periods[1], "OUT_PKTS", "MIN_TTL")]
    with pytest.raises(InputError, match=r"no feature in common.*space=ranked"):
        prepare(tables, ReplayConfig())
    first, second = prepare(tables, ReplayConfig(space="ranked", top=2)).training
    assert first.training.flows.features.any(axis=0).tolist() == [True, False]
    assert second.training.flows.features.any(axis=0).tolist() == [True, True]


def test_the_forest_ranks_on_training_flows_only(periods):
    table, train = periods[0], np.arange(300)
    attack, in_training = table.labels.attack, np.arange(len(table)) < 300
    planted = {"held out": attack & ~in_training, "training": attack & in_training}
    features = {name: column.astype(np.float32) for name, column in planted.items()}
    ranking = rank_features(replace(table, features=table.features | features), train, 0)
    assert ranking[0] == "training"
    assert ranking.index("held out") > 20


def test_the_papers_protocol_trains_on_80_percent(periods, two_tasks):
    paper = prepare(periods[:2], ReplayConfig(protocol="paper")).training[0]
    assert len(paper.training.flows) == pytest.approx(0.8 * 1200, abs=4)
    assert len(two_tasks.training[0].training.flows) == pytest.approx(0.7 * 1200, abs=4)


def test_a_cut_by_class_deals_out_whole_classes(periods):
    tasks = prepare(periods[:1], ReplayConfig(cut="class", tasks=2)).training
    first, second = (set(t.held_out.labels.classes) - {"benign"} for t in tasks)
    assert first | second == {"scan", "flood", "bruteforce"}
    assert not first & second
    assert sum(map(flows_in, tasks)) == 1200


def test_a_cut_by_time_follows_the_clock_not_the_file(periods):
    clock = np.random.default_rng(0).permutation(1200).astype(np.float32)
    table = replace(periods[0], features={"clock": clock}, time=clock)
    early, late = prepare([table], ReplayConfig(cut="time", tasks=2)).training
    assert flows_in(early) == flows_in(late) == 600
    assert early.training.flows.features.max() < late.training.flows.features.min()


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        (1, {}, "at least two tasks.*cut=time or cut=class"),
        (2, {"cut": "class"}, "cuts one dataset into tasks, not 2"),
        (1, {"cut": "class", "tasks": 4}, "4 tasks of the 3 attack classes"),
        (1, {"cut": "time"}, "no usable timestamps"),
    ],
)
def test_impossible_sequences_are_refused(periods, tables, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(periods[:tables], ReplayConfig(**settings))


def test_a_task_without_labels_is_refused(periods):
    with pytest.raises(InputError, match="no label"):
        prepare([periods[0], replace(periods[1], labels=None)], ReplayConfig())
