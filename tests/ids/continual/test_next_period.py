import numpy as np
import pytest
from sklearn.metrics import f1_score

from ids.continual.data import prepare
from ids.continual.periods import f1_by_interval
from ids.models import Model
from ids.training import train


def test_a_period_is_scored_by_the_latest_model_deployed_before_it():
    ahead = 10 * np.arange(5)[:, None] + np.zeros(5)  # a model's score tells which it is
    assert f1_by_interval(ahead) == [15, 10, 7.5, 0]


def test_the_next_periods_f1_is_what_the_saved_model_scores_on_that_file(periods, quick):
    two, three = (train(prepare(periods[:count], quick), quick, [0])[0] for count in (2, 3))
    _, flagged = Model.of(two.with_model().model).trained.score(periods[2])
    on_third = f1_score(periods[2].labels.attack, flagged, average="macro")
    assert three.metrics["next_f1"] == pytest.approx((two.metrics["next_f1"] + on_third) / 2)
