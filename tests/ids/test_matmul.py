import pytest
import torch

from ids.matmul import matmul


@pytest.fixture(params=["oneDNN", "torch"])
def either_library(request, monkeypatch):
    if request.param == "oneDNN" and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr("ids.matmul.FEWEST_TERMS", 0)
    monkeypatch.setattr("ids.matmul._suits_onednn", lambda left: request.param == "oneDNN")


LAYOUTS = {
    "plain": lambda matrix: matrix,
    "transposed": lambda matrix: matrix.T.contiguous().T,
    "some columns": lambda matrix: matrix.repeat(1, 2)[:, : matrix.shape[1]],
    "some rows, transposed": lambda matrix: matrix.repeat(2, 1).T.contiguous().T[: len(matrix)],
}


@pytest.mark.parametrize("right_layout", LAYOUTS)
@pytest.mark.parametrize("left_layout", LAYOUTS)
@pytest.mark.parametrize(("rows", "inner", "columns"), [(300, 39, 128), (39, 300, 1), (1, 1, 7)])
def test_a_product_has_the_precision_of_float32(
    either_library, left_layout, right_layout, rows, inner, columns
):
    generator = torch.Generator().manual_seed(0)
    shapes = (rows, inner), (inner, columns), (columns,)
    left, right, bias = (torch.randn(shape, generator=generator) for shape in shapes)
    exact = left.double() @ right.double()
    left, right = LAYOUTS[left_layout](left), LAYOUTS[right_layout](right)
    for given, expected in ((None, exact), (bias, exact + bias)):
        torch.testing.assert_close(matmul(left, right, given), expected.float(), rtol=0, atol=1e-4)


def test_nan_stays_nan(either_library):
    left = torch.ones(4, 3)
    left[2, 1] = torch.nan
    assert matmul(left, torch.ones(3, 5)).isnan().all(1).tolist() == [False, False, True, False]


def test_large_float64_and_stacked_matrices_are_left_to_torch():
    left, right = torch.full((2048, 64), 1 + 2**-40, dtype=torch.float64), torch.ones(64, 64)
    assert (matmul(left, right.double()) == 64 + 2**-34).all()
    stacked = matmul(torch.ones(2, 2048, 64), torch.stack([right, -right]), torch.ones(2, 64))
    assert stacked[:, 0, 0].tolist() == [65, -63]
