import numpy as np
import pytest

from ids.continual import forgetting

MATRIX = np.array(
    [
        [0.40, 0.30, 0.20],  # untrained
        [0.80, 0.95, 0.10],  # 0.95 precedes its task, so it is not a score to forget from
        [0.90, 0.70, 0.50],
        [0.60, 0.75, 0.99],
    ]
)


def test_forgetting_is_measured_from_the_best_score_since_a_task_was_learned():
    assert forgetting.forgetting(MATRIX) == pytest.approx((30 - 5) / 2)


def test_the_papers_fall_from_99_to_44_is_55_points():
    assert forgetting.forgetting(np.array([[0, 0], [0.99, 0], [0.44, 0.94]])) == pytest.approx(55)


def test_backward_and_forward_transfer():
    assert forgetting.backward_transfer(MATRIX) == pytest.approx((-20 + 5) / 2)
    assert forgetting.forward_transfer(MATRIX) == pytest.approx((65 + 30) / 2)
