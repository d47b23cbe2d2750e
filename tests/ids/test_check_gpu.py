"""The comparison of a GPU with the CPU, and its command, with faults in a pretended GPU."""

import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest
import torch

from ids import check_gpu, kernels, training
from ids.contrastive.config import ContrastiveConfig
from ids.contrastive.fast.adam import ArrayAdam
from ids.devices import free_gpu_bytes
from ids.errors import GpuUnusable
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic
from ids.gpu_comparison import compare
from ids.method import METHODS
from ids.results import Result
from ids.shared_cache import LocalCache
from tests import pretend_gpu
from tests.sweeping import PROJECT

CONFIG = ContrastiveConfig(epochs=30)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(scope="module")
def data():
    return training.prepare([read_flows(Traffic(flows=3000).frame())], CONFIG)


def on_gpu(monkeypatch, change):
    """Whatever is trained on `cuda` is trained on the CPU, within the context `change`."""
    real = training.train

    def train(data, config, seeds, device):
        if device == "cpu":
            return real(data, config, seeds)
        with change:
            return real(data, config, seeds, "cpu", LocalCache(0))

    monkeypatch.setattr(training, "train", train)


def test_other_kernels_and_random_numbers_agree(data, monkeypatch):
    on_gpu(monkeypatch, patch.object(kernels, "serve", lambda device: False))
    found = compare(data, CONFIG, seeds=2)
    assert found.failure is None and found.gpu.values != found.cpu.values


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda self, gradients: None, "on the GPU and"),
        (lambda self, gradients: self.weights[0].fill(torch.nan), "diverged"),
        (Mock(side_effect=torch.AcceleratorError(f"{NO_KERNEL}\nCompile with")), NO_KERNEL),
    ],
    ids=["learns nothing", "not a number", "no kernel"],
)
def test_a_gpu_that_computes_wrongly_fails_in_one_line(data, monkeypatch, step, said):
    on_gpu(monkeypatch, patch.object(ArrayAdam, "step", step))
    found = compare(data, CONFIG, seeds=1)
    assert found.cpu and said in found.failure and "\n" not in found.failure


def test_seeds_that_differ_by_chance_are_outvoted_by_more(data, monkeypatch):
    losses = {"cpu": [0.5, 0.51, 0.9, 0.4, 0.7, 0.8, 0.6, 0.9], "cuda": [0.9, 0.8] + [0.6] * 6}

    def train(data, config, seeds, device):
        return [Result(seed, curves={"loss": [(0, losses[device][seed % 8])]}) for seed in seeds]

    monkeypatch.setattr(training, "train", train)
    found = compare(data, CONFIG, seeds=1)
    assert (found.failure, found.gpu.values) == (None, losses["cuda"])


def test_a_configuration_that_fails_on_the_cpu_says_nothing_of_the_gpu(data):
    found = compare(data, replace(CONFIG, lr=1e30), seeds=1)
    assert found.cpu is None and "diverged" in found.failure


def test_a_gpu_that_is_counted_but_runs_no_kernel_is_unusable(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=torch.AcceleratorError(f"{NO_KERNEL}\n…")))
    with pytest.raises(GpuUnusable, match=f"^{NO_KERNEL}$"):
        free_gpu_bytes()


def test_the_command_has_a_row_for_every_method(monkeypatch, capsys, tmp_path):
    pretend_gpu.install(monkeypatch.setattr, None)
    monkeypatch.setattr("ids.pace._CLEAR_SECONDS", -1e9)
    assert check_gpu.main([str(Traffic(flows=1500).write_csv(tmp_path / "flows.csv"))]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "speed-up" in rows["method"] and rows["anomal-e"].endswith("agrees")
    assert rows["trees"].endswith("CPU only") and rows["fn-gnn,"].endswith("agrees")
    assert all(rows[name].endswith(("agrees", "CPU only")) for name in METHODS)


def test_the_command_fails_if_a_method_does(monkeypatch, capsys):
    pretend_gpu.install(monkeypatch.setattr, None)
    monkeypatch.setattr(check_gpu, "METHODS", ["anomal-e"])
    monkeypatch.setattr(check_gpu, "SEQUENCE_METHODS", [])
    monkeypatch.setattr(training, "train", Mock(side_effect=RuntimeError(NO_KERNEL)))
    assert check_gpu.main([]) == 1
    assert f"failed: RuntimeError: {NO_KERNEL}" in capsys.readouterr().out


def test_the_command_needs_nothing_of_the_system_and_says_when_there_is_no_gpu():
    absent = "sys.modules.update(dict.fromkeys(['sweeps', 'ray', 'mlflow', 'optuna', 'pydantic']))"
    code = f"import runpy, sys; {absent}; runpy.run_module('ids.check_gpu', run_name='__main__')"
    command = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-c", code]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "error: PyTorch finds no GPU\n")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_every_method_agrees_on_a_real_gpu():
    assert check_gpu.main([]) == 0
