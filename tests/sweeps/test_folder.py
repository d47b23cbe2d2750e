"""A sweep's folder over several commands: nothing in it is lost, and nothing is stale."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import sweeps
from ids import training
from ids.errors import InputError
from sweeps.analysis.results import Results
from sweeps.cli import app
from sweeps.spec.spec import Spec
from sweeps.store.folder import OWN_NAMES, SweepFolder
from tests.sweeping import files_in, run_command, run_without_ray, without_figures

TINY = {"pair": "identity/perm-all-edges", "seeds": 1, "epochs": 2, "width": 8}
DETECTOR = """
import numpy as np
from ids.contrastive.detectors import DETECTORS

@DETECTORS.register("from-a-plug-in")
class Centre:
    @staticmethod
    def fit(points, rng):
        rows, counts = points.at_most(1000, rng)
        return {"settings": np.array([2]), "centre": np.average(rows, 0, counts)}

    @staticmethod
    def score(state, rows):
        return np.linalg.norm(rows - state["centre"], 2, 1)[None]
"""


@pytest.fixture(scope="module")
def first(flows_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "out"
    run_without_ray(out, "augmentations", flows_file, **TINY)
    return out


@pytest.fixture
def out(first, tmp_path):
    return Path(shutil.copytree(first, tmp_path / "out"))


@pytest.fixture
def run(out, flows_file):
    with without_figures():
        yield lambda **settings: run_without_ray(
            out, "augmentations", flows_file, **TINY | settings
        )


def test_an_earlier_command_stays_whole_and_usable(first, out, run, flows_file):
    run(width=4)
    earlier = out / "earlier/1"
    assert files_in(earlier) == files_in(first)
    assert sweeps.load_model(out).trained.config.width == 4
    assert sweeps.load_model(earlier).trained.config.width == 8
    assert Results.read(SweepFolder(earlier)).saved_origin("flows")

    with patch.object(training, "train", side_effect=AssertionError("nothing is left to train")):
        back = run_without_ray(out, earlier / "sweep.yaml")
    assert back.failures.empty
    assert files_in(out / "best") == files_in(first / "best")
    assert sweeps.load_model(out / "earlier/2").trained.config.width == 4


def test_the_same_command_sets_nothing_aside_wherever_it_runs(first, out, run):
    run(workers=3, device="cpu")
    assert not (out / "earlier").exists()
    assert files_in(out / "best") == files_in(first / "best")


def test_a_command_without_a_winner_shows_nothing_of_the_last(first, out, run):
    run(lr=1e30)
    assert not (out / "best").exists()
    assert not files_in(out / "figures")
    assert files_in(out / "earlier/1/figures") == files_in(first / "figures") != {}


@pytest.mark.parametrize("moves", [0, 1, 5])
@pytest.mark.parametrize("then", [{}, {"width": 4}])
def test_a_crash_while_a_command_is_set_aside_loses_nothing(first, out, run, moves, then):
    rename, left = Path.rename, iter(range(moves))

    def until_the_crash(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    with patch.object(Path, "rename", until_the_crash), pytest.raises(KeyboardInterrupt):
        run(width=4)
    assert run(**then).saved_origin("flows")
    assert [files_in(folder) for folder in (out / "earlier").iterdir()] == [files_in(first)]


@pytest.mark.parametrize("name", OWN_NAMES)
def test_no_file_of_the_users_is_overwritten(flows_file, tmp_path, name):
    (tmp_path / name).write_text("mine: 1\n")
    with pytest.raises(InputError, match=f"already has a {name}"):
        run_without_ray(tmp_path, "augmentations", flows_file, **TINY)
    assert files_in(tmp_path) == {name: b"mine: 1\n"}


def test_every_file_that_a_sweep_writes_is_among_its_own_names(first):
    assert {path.name for path in first.iterdir()} - {".lock"} <= set(OWN_NAMES)


def test_a_copied_spec_does_not_make_other_files_the_sweeps(first, flows_file, tmp_path):
    shutil.copy(first / "sweep.yaml", tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already has a results\.csv"):
        run_without_ray(tmp_path, tmp_path / "sweep.yaml")


def test_data_in_a_place_that_the_sweep_writes_is_refused(out, flows_file):
    data = Path(shutil.copy(flows_file, out / "results.csv"))
    with pytest.raises(InputError, match="is an input"):
        run_without_ray(out, "augmentations", data, **TINY)
    assert data.read_bytes() == flows_file.read_bytes()


EDITS = {
    "more seeds": lambda fields: fields["set"].update(seeds=7),
    "no seeds": lambda fields: fields["set"].pop("seeds"),
    "seeds in words": lambda fields: fields["set"].update(seeds="many"),
    "no settings": lambda fields: fields.pop("set"),
    "an empty axis": lambda fields: fields["set"].update(width=[]),
    "another study": lambda fields: fields.update(study="nonsense"),
    "no record": lambda fields: fields.pop("recorded"),
    "a record in words": lambda fields: fields.update(recorded="yes"),
    "no id": lambda fields: fields["recorded"].pop("id"),
    "no datasets": lambda fields: fields["recorded"].update(datasets={}),
    "datasets as a list": lambda fields: fields["recorded"].update(datasets=["flows"]),
}


def edit(folder, change):
    fields = yaml.safe_load((folder / "sweep.yaml").read_text())
    change(fields)
    (folder / "sweep.yaml").write_text(yaml.safe_dump(fields))


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_spec_changes_no_result(first, out, name):
    edit(out, EDITS[name])
    results = Results.read(SweepFolder(out))
    pd.testing.assert_frame_equal(results.summary, Results.read(SweepFolder(first)).summary)
    assert results.saved_origin("flows")


@pytest.mark.parametrize("name", sorted(EDITS.keys() - {"more seeds"}))
def test_an_edited_spec_that_is_the_only_record_is_refused_in_one_line(out, name):
    (out / "recorded.json").unlink()  # as in format 1
    edit(out, EDITS[name])
    with pytest.raises(InputError, match=r"\A.+\Z"):
        sweeps.load_results(out)


def test_running_an_edited_spec_keeps_the_one_that_ran(first, out):
    edit(out, lambda fields: fields["set"].update(width=4))
    edited = (out / "sweep.yaml").read_bytes()
    with without_figures():
        run_without_ray(out, out / "sweep.yaml")
    assert sweeps.load_model(out).trained.config.width == 4
    assert files_in(out / "earlier/1") == files_in(first) | {"edited.yaml": edited}


def test_a_later_format_is_refused(out):
    edit(out, lambda fields: fields["recorded"].update(format_version=3))
    with pytest.raises(InputError, match="upgrade ids-sweeps"):
        sweeps.load_results(out)


def test_a_data_urls_secrets_are_not_recorded(tmp_path):
    spec = Spec(study="rates", data=["https://me:secret@host/a@b.csv?token=secret#secret"])
    with SweepFolder(tmp_path).claimed(spec, {"a": "digest"}, "code"):
        assert Spec.read(tmp_path / "sweep.yaml").data == ["https://host/a@b.csv"]
    assert not any(b"secret" in content for content in files_in(tmp_path).values())


def test_a_search_with_a_plug_ins_detector_is_reported_without_it(flows_file, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(DETECTOR)
    settings = ["trials=3", "finalists=1", "seeds=1", "epochs=2", "width=8", "executor=in-process"]
    settings += ["detector=from-a-plug-in"]
    search = ["run", "search", flows_file, "--plugin=mine.py", "--out=out"]
    ran = run_command(tmp_path, *search, *(f"--set={setting}" for setting in settings))
    assert ran.returncode == 0, ran.stderr
    plugin.unlink()
    (tmp_path / "out/report.html").unlink()
    CliRunner().invoke(app, ["report", str(tmp_path / "out")], catch_exceptions=False)
    assert "from-a-plug-in" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
