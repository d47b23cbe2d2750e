"""Where a sweep's trials run, given what the check of a pretended GPU finds."""

from unittest.mock import Mock

import pytest
import torch

from ids import training
from ids.errors import InputError
from ids.gpu_comparison import Finding, Run
from ids.pace import Pace
from sweeps.analysis.verdict import statistics
from sweeps.execution import placement
from sweeps.execution.failures import WorkerError
from sweeps.execution.gpu_check import GpuReport, check_here
from sweeps.execution.inputs import Inputs
from sweeps.execution.resources import Hardware
from sweeps.spec.plugins import Plugin
from sweeps.spec.spec import Spec
from sweeps.store.journal import Journal
from tests import pretend_gpu
from tests.sweeping import run_command, run_without_ray, without_figures

SMALL = {"pair": "drop-edges/mask-edges", "epochs": 3, "width": 8, "seeds": 2}
PLENTY = 80 * 2**30


def report(gpu_seconds, rest=0.0):
    """A seed's epochs take 10 s on the CPU."""
    runs = (Run(Pace(seconds, rest), [1.0]) for seconds in (10, gpu_seconds))
    return GpuReport(PLENTY, [Finding(*runs)])


FAST, SLOW = report(0.1), report(20)
BROKEN = GpuReport(failure=pretend_gpu.OLD_DRIVER)
WRONG = GpuReport(PLENTY, [Finding(Run(Pace(1, 1), [1.0]), failure="it gives 7")])


@pytest.fixture
def sweep(flows_file, tmp_path, monkeypatch):
    pretend_gpu.install(monkeypatch.setattr, None)

    def run(found, **settings):
        monkeypatch.setattr(placement, "check_here", lambda *_: found)
        given = SMALL | {"device": "auto"} | settings
        with without_figures():
            return run_without_ray(tmp_path / "out", "augmentations", flows_file, **given)

    return run


@pytest.fixture
def placed(flows_file, tmp_path, monkeypatch):
    inputs = Inputs.of(Spec.of({"study": "augmentations", "data": flows_file}), tmp_path, None)
    planner = inputs.planner(Journal(inputs.folder.journal_file))
    trials = list(planner.grid())

    def place(found, hardware):
        monkeypatch.setattr(placement, "check_here", lambda *_: found)
        chosen = placement.place(inputs, planner, trials, trials, hardware)
        return {(t.role, chosen.device(t), chosen.share(t).gpu) for t in trials}

    return place


def devices(results, role="candidate"):
    return set(results.rows.query("role == @role")["device"])


def test_a_gpu_is_shared_among_all_cores_and_only_by_trials_that_use_it(placed):
    assert placed(report(0.01), Hardware(64, 1)) == {
        ("candidate", "cuda", 0.0156),
        ("control", "cpu", 0),
    }


@pytest.mark.parametrize(
    ("found", "cores", "device"),
    [
        (report(1), 4, "cuda"),
        (report(1), 16, "cpu"),  # ten times one core, but processes take turns on it
        (report(0.01, rest=100), 4, "cpu"),
        (GpuReport(3 * 2**30, report(0.01, rest=1).findings), 64, "cpu"),  # it holds two trials
    ],
)
def test_auto_takes_a_gpu_only_where_it_beats_all_the_cores(placed, found, cores, device):
    candidates = [
        where for role, *where in placed(found, Hardware(cores, 1)) if role == "candidate"
    ]
    assert [(where, bool(share)) for where, share in candidates] == [(device, device == "cuda")]


@pytest.mark.parametrize(("found", "reason"), [(BROKEN, "too old"), (WRONG, "it gives 7")])
def test_after_a_failed_check_cuda_refuses_and_auto_takes_the_cpu(sweep, capsys, found, reason):
    with pytest.raises(InputError, match=f"device=cuda is set, .*{reason}"):
        sweep(found, device="cuda")
    assert devices(sweep(found)) == {"cpu"}
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "GPU" in line)
    assert "runs on the CPU" in line and reason in line


def test_cuda_takes_even_a_slow_gpu_and_says_what_does_not(sweep, capsys):
    results = sweep(SLOW, device="cuda")
    assert (devices(results), devices(results, "control")) == ({"cuda"}, {"cpu"})
    said = capsys.readouterr().err
    assert "but for trials that cannot use one" in said and "0.5 times as fast" in said
    assert "from a GPU" not in " ".join(statistics(results, "flows"))


@pytest.mark.parametrize(("first", "then", "device"), [(SLOW, FAST, "cpu"), (FAST, SLOW, "cuda")])
def test_a_resumed_sweep_keeps_its_device(sweep, capsys, first, then, device):
    sweep(first, seeds=1)
    assert devices(sweep(then)) == {device}
    assert "mix" not in capsys.readouterr().err


def test_a_resumed_sweep_that_must_mix_devices_says_so(sweep, capsys):
    sweep(FAST, seeds=1)
    results = sweep(BROKEN)
    assert "are from a GPU, and the rest will be from the CPU" in capsys.readouterr().err
    assert "of the candidates' 4 results are from a GPU" in " ".join(statistics(results, "flows"))


def test_a_cuda_error_in_this_process_stops_the_sweep_and_is_journalled(
    sweep, monkeypatch, tmp_path
):
    error = torch.AcceleratorError(pretend_gpu.KERNEL_FAILS)
    monkeypatch.setattr(training, "train", Mock(side_effect=error))
    with pytest.raises(WorkerError, match=pretend_gpu.KERNEL_FAILS):
        sweep(FAST)
    assert pretend_gpu.KERNEL_FAILS in (tmp_path / "out/results.csv").read_text()


def test_a_check_that_crashes_is_a_failed_check(monkeypatch):
    monkeypatch.setenv("GPU_FAULT", "crash")
    assert "status -6" in check_here([Plugin.read(pretend_gpu.__file__)], []).failure


def test_the_command_takes_the_cpu_on_an_old_driver(flows_file, tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_FAULT", "old driver")
    settings = [f"--set={k}={v}" for k, v in (SMALL | {"executor": "in-process"}).items()]
    plugin = f"--plugin={pretend_gpu.__file__}"
    done = run_command(tmp_path, "run", "augmentations", flows_file, plugin, *settings)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert f"runs on the CPU: {pretend_gpu.OLD_DRIVER}\n" in done.stderr


def test_an_auto_sweep_gives_the_numbers_of_the_cpu(flows_file, tmp_path):
    """On this machine's own GPU, if it has one and `auto` takes it; then only up to seed noise."""
    settings = SMALL | {"epochs": 50, "seeds": 5}
    with without_figures():
        auto, cpu = (
            run_without_ray(
                tmp_path / device, "augmentations", flows_file, **settings, device=device
            )
            for device in ("auto", "cpu")
        )
    found, expected = (each.rows.groupby("name")["roc_auc"].mean() for each in (auto, cpu))
    noise = 0.15 if "cuda" in devices(auto) else 0
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=noise, nan_ok=True)
