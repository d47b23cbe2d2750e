"""Detectors on weighted rows against scikit-learn and PyOD on the expanded rows."""

import numpy as np
import pytest
from pyod.models.cblof import CBLOF
from pyod.models.hbos import HBOS
from pyod.models.pca import PCA
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

from ids.contrastive.detectors import DETECTORS, Points, forest
from ids.contrastive.fitting import CONTAMINATIONS
from ids.evaluation.metrics import weighted_quantile

rng = np.random.default_rng(0)
CENTRES = rng.normal(0, 20, (3, 32))
ROWS = (CENTRES[np.repeat([0, 1, 2], [170, 25, 5])] + rng.normal(size=(200, 32))).astype("f4")
COUNTS = rng.integers(0, 12, len(ROWS))
EXPANDED = ROWS.repeat(COUNTS, axis=0)
UNSEEN = np.vstack([ROWS, ROWS + rng.normal(0, 3, ROWS.shape).astype("f4")])


def fit(name, seed=0, rows=ROWS, counts=COUNTS):
    return DETECTORS[name].fit(Points(counts, rows.__getitem__), np.random.default_rng(seed))


def by_setting(name, state, rows=UNSEEN):
    return dict(zip(state["settings"].tolist(), DETECTORS[name].score(state, rows), strict=True))


def as_heaps(sklearn_forest):
    trees = len(sklearn_forest.estimators_)
    feature, cut = np.zeros((trees, 255), np.uint32), np.full((trees, 255), np.inf)
    length = np.zeros((trees, 256))

    def copy(index, tree, node, heap, depth):
        if tree.children_left[node] < 0:
            leaf = (heap + 1) * 2 ** (8 - depth) - 256
            length[index, leaf] = depth + forest.average_path_length(tree.n_node_samples[node])
            return
        feature[index, heap], cut[index, heap] = tree.feature[node], tree.threshold[node]
        copy(index, tree, tree.children_left[node], 2 * heap + 1, depth + 1)
        copy(index, tree, tree.children_right[node], 2 * heap + 2, depth + 1)

    for index, estimator in enumerate(sklearn_forest.estimators_):
        copy(index, estimator.tree_, 0, 0, 0)
    length /= forest.average_path_length(np.array(256))
    return {"settings": np.array(forest.TREES), "feature": feature, "cut": cut, "length": length}


def test_one_forest_gives_the_scores_and_thresholds_of_the_whole_grid():
    state = as_heaps(IsolationForest(n_estimators=150, random_state=1).fit(EXPANDED))
    unseen, own = by_setting("isolation-forest", state), by_setting("isolation-forest", state, ROWS)
    grid = [(20, c) for c in CONTAMINATIONS] + [(trees, 0.05) for trees in forest.TREES[1:]]
    for trees, contamination in grid:
        refit = IsolationForest(n_estimators=trees, contamination=contamination, random_state=1)
        refit.fit(EXPANDED)
        np.testing.assert_allclose(unseen[trees], -refit.score_samples(UNSEEN), rtol=1e-12)
        threshold = weighted_quantile(own[trees], COUNTS, 1 - contamination)
        assert threshold == pytest.approx(-refit.offset_, rel=1e-12)


def test_forests_are_distributed_as_those_of_scikit_learn():
    rows = np.column_stack([UNSEEN[:, :4], np.ones(len(UNSEEN), "f4")])  # one constant column
    counts = COUNTS * np.where(np.arange(len(ROWS)) < 5, 30, 1)
    fitted, name = rows[: len(ROWS)], "isolation-forest"
    ours = np.array([by_setting(name, fit(name, s, fitted, counts), rows)[100] for s in range(16)])
    theirs = np.array(
        [
            -IsolationForest(random_state=s).fit(fitted.repeat(counts, 0)).score_samples(rows)
            for s in range(16)
        ]
    )
    z = (ours.mean(0) - theirs.mean(0)) / np.sqrt((ours.var(0) + theirs.var(0)) / 15)
    assert np.abs(z).max() < 5
    assert np.abs(ours.mean(0) - theirs.mean(0)).mean() < 0.005


def test_pca_matches_pyod():
    for components, scores in by_setting("pca", fit("pca")).items():
        pyod = PCA(n_components=components, svd_solver="full").fit(EXPANDED.astype(float))
        np.testing.assert_allclose(scores, pyod.decision_function(UNSEEN.astype(float)), rtol=1e-6)


def test_hbos_matches_pyod():
    for bins, scores in by_setting("hbos", fit("hbos")).items():
        pyod = HBOS(n_bins=bins).fit(EXPANDED.astype(float))
        np.testing.assert_allclose(scores, pyod.decision_function(UNSEEN.astype(float)), rtol=1e-9)


@pytest.mark.parametrize("clusters", [2, 3, 5, 7, 9, 10])
def test_cblof_matches_pyod_from_the_same_first_centres(clusters, monkeypatch):
    def from_fixed_centres(k, **_):
        return KMeans(k, init=ROWS[COUNTS > 0][::-19][:k], tol=0)

    monkeypatch.setattr("sklearn.cluster.KMeans", from_fixed_centres)
    pyod = CBLOF(clusters, clustering_estimator=from_fixed_centres(clusters)).fit(EXPANDED)
    scores = by_setting("cblof", fit("cblof"))[clusters]
    np.testing.assert_allclose(scores, pyod.decision_function(UNSEEN), rtol=1e-4, atol=1e-3)


def test_nearest_neighbours_match_scikit_learn():
    search = NearestNeighbors(n_neighbors=20, algorithm="kd_tree").fit(EXPANDED)
    distances = search.kneighbors(UNSEEN)[0]
    for k, scores in by_setting("nearest-neighbour", fit("nearest-neighbour")).items():
        np.testing.assert_allclose(scores, distances[:, k - 1], rtol=1e-4)


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize("spread", [1, 1e-4])  # the second is lost in float32's squares
def test_no_nearer_neighbour_is_passed_over(width, spread):
    rng = np.random.default_rng(1)
    centres = 50 * rng.normal(size=(30, width)) * 0.8 ** np.arange(width)
    rows = (centres[rng.integers(30, size=1500)] + rng.normal(0, spread, (1500, width))).astype(
        "f4"
    )
    fitted, unseen = rows[:1000], np.vstack([rows[900:], 3 * rows[:50, ::-1]])
    state = fit("nearest-neighbour", 0, fitted, np.ones(1000, int))
    distances = np.sort(cdist(unseen, fitted), axis=1)
    for k, scores in by_setting("nearest-neighbour", state, unseen).items():
        np.testing.assert_allclose(scores, distances[:, k - 1], rtol=1e-5)
    del state["basis"]  # a saved model may have none, and its rows in any order
    state["rows"] = fitted
    np.testing.assert_allclose(
        by_setting("nearest-neighbour", state, unseen)[1], distances[:, 0], 1e-5
    )


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("rows", lambda rows: rows[:, :1]),
        ("counts", lambda counts: counts[:1]),
        ("counts", np.zeros_like),
        ("settings", np.zeros_like),
    ],
)
def test_neighbours_whose_arrays_do_not_fit_are_refused(name, damage):
    state = fit("nearest-neighbour")
    with pytest.raises(ValueError, match="do not fit together"):
        DETECTORS["nearest-neighbour"].score(state | {name: damage(state[name])}, UNSEEN)


def test_hbos_matches_pyod_on_values_that_lie_on_edges():
    rows = np.column_stack([np.arange(31), np.arange(31) ** 2 % 7]).astype("f4")
    counts, unseen = np.arange(31) % 4 + 1, np.arange(-8, 40, 0.25, "f4").repeat(2).reshape(-1, 2)
    for bins, scores in by_setting("hbos", fit("hbos", 0, rows, counts), unseen).items():
        pyod = HBOS(n_bins=bins).fit(rows.repeat(counts, 0).astype(float))
        np.testing.assert_allclose(scores, pyod.decision_function(unseen.astype(float)), rtol=1e-9)


def test_many_rows_are_sampled_by_their_flows():
    counts = np.repeat([0, 1, 9], 1000)
    rows, kept = Points(counts, np.asarray).at_most(500, np.random.default_rng(0))
    assert kept.sum() == 500
    assert rows.min() >= 1000
    assert 0.85 < kept[rows >= 2000].sum() / 500 < 0.95


@pytest.mark.parametrize("name", ["isolation-forest", "pca", "hbos", "cblof", "nearest-neighbour"])
@pytest.mark.parametrize("counts", [[1, 0], [300, 0], [2, 1]])
def test_a_detector_survives_almost_no_data(name, counts):
    scores = DETECTORS[name].score(fit(name, 0, ROWS[:2], np.array(counts)), UNSEEN)
    assert np.isfinite(scores).all()
