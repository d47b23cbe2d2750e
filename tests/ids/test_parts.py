"""Encoders and objectives as people write them, with the usual slips."""

from collections.abc import Callable
from unittest.mock import patch

import pytest
import torch
from torch import nn
from torch.nn.functional import dropout
from torch_geometric.nn import GCNConv, LayerNorm, SAGEConv
from torch_geometric.utils import degree

import sweeps
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.encoders import ENCODERS, EdgeEncoder
from ids.contrastive.objectives import OBJECTIVES
from ids.parts import arguments, extended
from ids.weights import seeded
from tests.sweeping import run_without_ray

QUICK = {"epochs": 2, "width": 8}


@pytest.fixture(scope="module")
def frame():
    return sweeps.Traffic(800, 40, 120, 0.2).frame()


def test_a_union_is_no_check_and_a_float_may_default_to_a_whole_number():
    def part(
        features, share: float | None = 0.1, act: str | Callable = "elu", scale: float = 1, **more
    ): ...

    given = arguments(part, extended(ContrastiveConfig, (part,))())
    assert given == {"share": 0.1, "act": "elu", "scale": 1}
    assert type(given["scale"]) is float


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (lambda features, hidden: None, "argument hidden is no setting"),
        (lambda features, rate=0.1: None, "setting rate, which cannot be 0.1"),
        (lambda features, pooling="max": None, "setting pooling, which cannot be 'max'"),
        (lambda features, device="cpu": None, "device is a setting of the sweep"),
    ],
)
def test_an_argument_that_would_get_no_value_or_a_strangers_is_refused(part, message, tmp_path):
    with patch.dict(ENCODERS, own=part), pytest.raises(sweeps.InputError, match=message):
        run_without_ray(tmp_path / "out", "augmentations", "f.csv", encoder="own")


class Convolution(nn.Module):
    def __init__(self, conv, then=None):
        super().__init__()
        self.conv, self.then = conv, then or nn.Identity()

    def forward(self, x, edge_index, edge_attr):
        return self.then(self.conv(x, edge_index))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (lambda: nn.Linear(4, 8), "must take x, edge_index and edge_attr"),
        (lambda: Convolution(GCNConv(4, 8), torch.flatten), "a row for each host"),
        (lambda: Convolution(GCNConv(4, 8), LayerNorm(8)), "once unconnected hosts join"),
        (lambda: Convolution(GCNConv(4, 8, cached=True)), "once unconnected hosts join"),
        (lambda: Convolution(GCNConv(4, 8), dropout), "once unconnected hosts join"),
    ],
)
def test_an_encoder_whose_scores_would_be_wrong_is_refused(module, message):
    with seeded(0, "test"), pytest.raises(sweeps.InputError, match=message):
        EdgeEncoder(module(), 4)


def test_a_sweep_refuses_such_an_encoder_before_it_starts(frame, tmp_path):
    def own(features):
        return Convolution(GCNConv(features, 8), LayerNorm(8))

    frame.to_csv(file := tmp_path / "flows.csv", index=False)
    with patch.dict(ENCODERS, own=own), pytest.raises(sweeps.InputError, match="unconnected"):
        run_without_ray(tmp_path / "out", "augmentations", file, encoder="own")
    assert not (tmp_path / "out").exists()


class Lazy(Convolution):
    def __init__(self, features, width):
        super().__init__(SAGEConv(-1, width), nn.LazyBatchNorm1d())


class Remembering(Lazy):
    def forward(self, x, edge_index, edge_attr):
        self.last = super().forward(x, edge_index, edge_attr)
        return self.last


class WithDegrees(Lazy):
    def forward(self, x, edge_index, edge_attr):
        summed = torch.zeros(x.shape).index_add(0, edge_index[1], edge_attr)
        means = summed / degree(edge_index[1], len(x)).add(1)[:, None]
        return super().forward(means, edge_index, edge_attr)


@pytest.mark.parametrize(
    ("module", "in_float64"), [(Lazy, True), (Remembering, True), (WithDegrees, False)]
)
def test_an_encoder_is_saved_and_scores_as_it_did(frame, tmp_path, module, in_float64):
    with patch.dict(ENCODERS, own=module):
        model = sweeps.train(frame, encoder="own", **QUICK)
        model.save(tmp_path / "model")
        loaded = sweeps.load_model(tmp_path / "model")
        assert loaded.score(frame).equals(model.score(frame))
    assert loaded.trained.scorer.encoder.takes_float64 == in_float64


def test_a_loss_for_each_edge_is_refused(frame):
    class Unreduced(OBJECTIVES["dgi"]):
        def loss(self, z_positive, z_negative):
            return z_positive.mean(1)

    with patch.dict(OBJECTIVES, own=Unreduced), pytest.raises(sweeps.InputError, match="one num"):
        sweeps.train(frame, objective="own", **QUICK)
