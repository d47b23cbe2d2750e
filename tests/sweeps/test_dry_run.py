from types import SimpleNamespace

from typer.testing import CliRunner

from ids import pace, training
from sweeps.cli import app, dry_run
from tests.sweeping import run_without_ray

SETTINGS = {"positive": "identity", "negative": "drop-nodes", "workers": 2, "device": "cpu"}


def dry(data, study="augmentations", **settings):
    options = [f"--set={key}={value}" for key, value in (SETTINGS | settings).items()]
    command = ["run", study, str(data), "--out=out", "--dry-run", *options]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_it_counts_trials_extrapolates_their_time_and_writes_nothing(
    flows_file, tmp_path, monkeypatch
):
    clock = SimpleNamespace(now=0.0)

    def train(data, config, *_):
        clock.now += 10 + 0.1 * (config.described()["epochs"] or 0)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "train", train)
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    output = dry(flows_file, seeds=3, epochs=1001)
    assert "Trials: 6 (2 candidates, 4 controls)\n  identity / perm-all-edges\n" in output
    assert "Resources: 2 trials at a time" in output
    assert "GiB in all" in output
    assert "Time: about 0:06:46" in output  # 15 s + 3 × (2 × 110.1 s + 4 × 10 s) on two workers
    assert not list(tmp_path.iterdir())


def test_it_leaves_out_the_results_that_are_there(flows_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_without_ray(tmp_path / "out", "augmentations", flows_file, seeds=1, epochs=2, **SETTINGS)
    assert "Results: 18, of which 12 are still to run" in dry(flows_file, seeds=3, epochs=2)
    assert "Time:" not in dry(flows_file, seeds=1, epochs=2)


def test_a_search_is_estimated_from_its_budget(flows_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dry_run, "_seconds_per_seed", lambda *_: 6.0)
    output = dry(flows_file, "search", trials=50, parallel=4)
    assert "picks up to 46 more trials" in output
    assert "Time: about 0:02:45 before the finalists" in output


def test_views_that_a_grid_shares_are_counted_once(flows_file, tmp_path, monkeypatch):
    def pace_of(data, config, device, seeds, shared_bytes=0):
        return pace.Pace(0 if shared_bytes or config.role == "control" else 100, 0)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dry_run, "pace_of", pace_of)
    views = "perm-all-edges,drop-edges,mask-edges"
    output = dry(flows_file, positive=views, negative=views, seeds=1, workers=1)
    assert "(10 candidates" in output
    assert "Time: about 0:05:31" in output  # 15 s, and 6 of the 19 streams at 100 s a trial


def test_forests_that_differ_are_each_counted(flows_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dry_run, "pace_of", lambda *given: pace.Pace(0, 100 * (len(given) == 4)))
    given = ["method=combined", "trees=5,6,7", "pooling=none,both", "seeds=1", "workers=1"]
    command = ["run", "compare", str(flows_file), "--dry-run", *(f"--set={own}" for own in given)]
    assert "Time: about 0:05:15" in CliRunner().invoke(app, command).stdout
