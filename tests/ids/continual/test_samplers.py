import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ids.continual.influence import DAMPING, leave_one_out
from ids.continual.samplers import SAMPLERS, Candidates, select
from ids.errors import InputError


def choose(sampler, embeddings, count, others=(), influence=None, logits=None):
    embeddings = np.array(embeddings, np.float32)
    flows = Candidates(
        embeddings,
        np.array(others, np.float32).reshape(-1, embeddings.shape[1]),
        np.zeros(len(embeddings)) if logits is None else np.array(logits),
        False,
        lambda: np.zeros(len(embeddings)) if influence is None else np.array(influence),
    )
    return select(sampler, flows, count, np.random.default_rng(0)).tolist()


def test_mean_of_feature_takes_the_smallest_distance_not_the_smallest_dot_product():
    # The mean is (4, 4). Dot products would put row 0 first.
    points = [(0, 0), (9, 9), (4, 5), (2, 3), (5, 3)]
    assert choose("mean-of-feature", points, 3) == [2, 4, 3]


def test_coverage_takes_the_flows_with_fewest_of_the_other_label_nearby():
    # The radius is 10: the flows have 2, 1, 0 and 3 others within it.
    others = [(-1,), (5,), (36,), (37,), (38,)]
    assert choose("coverage", [(0,), (10,), (20,), (30,)], 3, others) == [2, 1, 0]


def test_k_means_takes_the_middle_of_each_cluster_the_largest_first():
    points = [(100,), (101,), (102,), (0,), (1,), (2,), (3,), (4,), (50,)]
    assert choose("k-means", points, 3) == [5, 1, 8]


def test_influence_takes_the_flows_that_would_be_missed_most():
    assert choose("influence", [(0,)] * 4, 2, influence=[0.1, -5, 0.3, 0]) == [2, 0]


def test_influence_takes_one_flow_a_cluster_and_passes_over_those_judged_wrongly():
    points, influence = [(0,), (1,), (2,), (100,), (101,)], [9, 8, 7, 1, 2]
    assert choose("influence", points, 2, influence=influence, logits=[1, -1, -1, -1, -1]) == [1, 4]


def test_influence_predicts_what_refitting_without_a_flow_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    y = rng.random(500) < expit(x @ (2, -1, 0.5))
    with_bias = np.column_stack([x, np.ones(500)])

    def fit(rows):
        model = LogisticRegression(C=1 / (DAMPING * 300), fit_intercept=False, tol=1e-12)
        return model.fit(with_bias[rows], y[rows]).coef_[0]

    def validation_loss(weights):
        return np.logaddexp(0, np.where(y[300:], -1, 1) * (with_bias[300:] @ weights)).mean()

    weights = fit(np.arange(300))
    estimated = leave_one_out(weights, (x[:300], y[:300]), (x[300:], y[300:]))
    refitted = [validation_loss(fit(np.delete(np.arange(300), row))) for row in range(20)]
    rise = np.array(refitted) - validation_loss(weights)
    np.testing.assert_allclose(estimated[:20], rise, atol=0.15 * np.abs(rise).max())


@pytest.mark.parametrize("sampler", list(SAMPLERS))
@pytest.mark.parametrize("count", [1, 4, 6])
def test_identical_flows_of_a_lone_label_still_give_distinct_rows(sampler, count):
    assert len(set(choose(sampler, [(1, 2)] * 6, count))) == count


@pytest.mark.parametrize("rows", [[0, 1, 2], [0], [1, 1], [0, 9], [-1, 0], [0.0, 1.0]])
def test_a_users_sampler_is_held_to_its_count(rows, monkeypatch):
    monkeypatch.setitem(SAMPLERS, "mine", lambda flows, count, rng: rows)
    with pytest.raises(InputError, match="'mine' must return 2 distinct row numbers below 4"):
        choose("mine", [(0,)] * 4, 2)
