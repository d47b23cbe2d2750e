from dataclasses import replace

import numpy as np
import pytest

from ids.continual.data import prepare
from ids.errors import InputError
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.models import Model
from ids.storage import Stored
from ids.training import train
from ids.update import update


def trained(tables, config):
    return train(prepare(tables, config), config, [3])[0].with_model()


@pytest.fixture(scope="module")
def model(periods, quick):
    return Model.of(trained(periods[:2], quick).model).trained


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sampler": "condensed"},
        {"sampler": "random", "context": "neighbours"},
        {"space": "ranked", "context": "none"},
    ],
)
def test_updating_a_saved_model_equals_a_sweep_with_one_more_task(
    periods, quick, settings, tmp_path
):
    config = replace(quick, **settings)
    renamed = {f"new {name}": column for name, column in periods[2].features.items()}
    third = replace(periods[2], features=renamed) if config.space == "ranked" else periods[2]
    trained(periods[:2], config).model.write(tmp_path)
    updated, report = update(Model.of(Stored.read(tmp_path)).trained, third, max_loss=100)

    expected = trained([*periods[:2], third], config)
    for part in ("space", "scorer", "usual"):
        np.testing.assert_equal(
            updated.stored().part(part).arrays, expected.model.part(part).arrays
        )
    before, after = (row[2] for row in expected.details["f1_matrix"][1:])
    assert (report["new"]["f1_before"], report["new"]["f1_after"]) == pytest.approx((before, after))
    assert [old["task"] for old in report["old"]] == list(updated.scorer.tasks[:2])
    assert all("were not trained on" in old["measured_on"] for old in report["old"])


def test_unlabelled_flows_of_unseen_hosts_are_scored_in_input_order(model):
    table = read_flows(Traffic(900, hosts=90, links=300, attack_share=0.2, seed=7).frame())
    order = np.random.default_rng(0).permutation(len(table))
    scores, flagged = model.score(replace(table, labels=None))
    np.testing.assert_allclose(model.score(table.take(order))[0], scores[order], atol=1e-4)
    assert flagged[table.labels.attack].mean() > flagged[~table.labels.attack].mean() + 0.3


def test_what_a_model_cannot_read_is_refused(model, periods):
    table = periods[2]
    with pytest.raises(InputError, match="lacks"):
        model.score(replace(table, features={"IN_PKTS": table.features["IN_PKTS"]}))
    with pytest.raises(InputError, match="no source and destination addresses"):
        model.score(replace(table, hosts=None))
    with pytest.raises(InputError, match="has no flows"):
        model.score(table.take(np.arange(0)))
    with pytest.raises(InputError, match="no label"):
        update(model, replace(table, labels=None))
