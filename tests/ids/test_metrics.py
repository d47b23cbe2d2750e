import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from ids.evaluation.metrics import Ranking, Scores, macro_f1, mean_metrics, weighted_quantile
from ids.flows.table import UNLABELLED, Labels


@given(st.integers(0, 10**6))
def test_metrics_on_tallies_match_scikit_learn_on_flows(seed):
    rng = np.random.default_rng(seed)
    scores, (attacks, benign) = rng.integers(0, 12, 30) / 10, rng.integers(0, 4, (2, 30))
    each = np.concatenate([scores.repeat(attacks), scores.repeat(benign)])
    truth = np.arange(len(each)) < attacks.sum()
    ranking = Ranking.of(scores, attacks, benign)

    def f1(threshold):
        return metrics.f1_score(truth, each > threshold, average="macro")

    assert ranking.pr_auc() == pytest.approx(metrics.average_precision_score(truth, each))
    assert ranking.roc_auc() == pytest.approx(metrics.roc_auc_score(truth, each))
    fpr, recall, _ = metrics.roc_curve(truth, each, drop_intermediate=False)
    assert ranking.recall_at_fpr(0.23) == pytest.approx(recall[fpr <= 0.23].max())
    assert ranking.at(0.5)["f1"] == pytest.approx(f1(0.5))
    assert ranking.at(0.5)["fpr"] == pytest.approx((each[~truth] > 0.5).mean())
    best = ranking.best_threshold()
    assert best not in each
    assert f1(best) == pytest.approx(max(map(f1, np.unique(each)[:-1])))
    shares = [0, 0.37, 0.999, 1]
    expected = np.quantile(each, shares)
    np.testing.assert_allclose(weighted_quantile(scores, attacks + benign, shares), expected)


def test_one_false_alarm_on_benign_traffic_costs_little():
    assert macro_f1(tp=0, fp=0, fn=0, tn=9) == 1
    assert macro_f1(tp=0, fp=1, fn=0, tn=999) == pytest.approx(1998 / 1999)
    assert macro_f1(tp=999, fp=0, fn=1, tn=0) == pytest.approx(1998 / 1999)


def test_a_task_without_attacks_is_left_out_of_mean_recall():
    logits, everything = np.array([1.0, -1.0]), np.ones(2, bool)
    both = [Ranking.of(logits, attack, ~attack).metrics(0) for attack in (everything, ~everything)]
    assert mean_metrics(both)["recall"] == 0.5


def test_unlabelled_flows_are_in_no_metric():
    classes = pd.Categorical(["scan", "benign", UNLABELLED, UNLABELLED])
    scores = Scores(np.array([[1.0, 0.0, 1.0, 0.0]]))
    (ranking,) = scores.rankings(Labels(np.asarray(classes == "scan"), classes))
    assert ranking.at(0.5) == {"f1": 1, "accuracy": 1, "recall": 1, "fpr": 0}
