"""Where a command may write, and what the next command takes over from the last."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sweeps
from ids.errors import InputError
from sweeps.cli import app
from tests.sweeping import files_in, run_without_ray, without_figures

TINY = {"pair": "identity/perm-all-edges", "seeds": 1, "epochs": 2, "width": 8}


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def run(data="data", out="o", **settings):
    with without_figures():
        return run_without_ray(out, "augmentations", data, **TINY | settings)


def edit_threshold():
    file = Path("o/best/model.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"threshold": 1e9}))


@pytest.fixture(scope="module")
def project(flows_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "data").mkdir()
    shutil.copy(flows_file, folder / "data")
    for width in (4, 8):
        run(folder / "data", folder / "o", width=width)
    shutil.copytree(folder / "o/best", folder / "other")
    (folder / "link").symlink_to("o/earlier")
    return folder


@pytest.fixture(autouse=True)
def here(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "project", symlinks=True))
    return Path.cwd()


@pytest.mark.parametrize(
    "line",
    [
        "fit o data --out o/earlier/1/best",
        "fit other data --out o/best",
        "update other data --out link/1/best",
        "score o data --out o/tests.json",
        "score o data --alerts o/tables/alerts.jsonl",
        "run augmentations data --dry-run --set epochs=2 --set seeds=1 --out o/figures/inner",
    ],
)
def test_no_output_takes_a_name_of_a_sweeps(here, line):
    before = files_in(here)
    with pytest.raises(InputError, match="belongs to the sweep"):
        command(line)
    assert files_in(here) == before


def test_other_names_in_a_sweep_and_its_names_elsewhere_are_free():
    shutil.copy("o/sweep.yaml", ".")
    command("score o data/*.csv --out results.csv --alerts o/alerts.jsonl --drift data/d.jsonl")


@pytest.mark.parametrize("name", ["tests.json", "data.json"])
@pytest.mark.parametrize("text", ['{"score": 1}\n{"score": 2}\n', '{"data": 1}', "[]"])
def test_a_damaged_list_is_refused_in_one_line(name, text):
    Path("o", name).write_text(text)
    with pytest.raises(InputError, match=rf"\Ao/{name} is damaged: .+\Z"), without_figures():
        command("report o")


@pytest.mark.parametrize(
    "line",
    [
        "score o data --out data/scores.csv",
        "score o data/*.csv --out data/scores.csv",
        "fit o data --out data/model",
    ],
)
def test_no_output_lands_among_the_flows(line):
    with pytest.raises(InputError, match="would be read as flows"):
        command(line)


def test_no_sweep_lands_among_its_flows(here, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir("data")
    elsewhere = f"sqlite:///{here}/mlflow.db"
    for data, out, uri in [(".", "sweep", elsewhere), ("*.csv", ".", None), (".", "../new", None)]:
        with pytest.raises(InputError, match="would be read as flows"):
            run(data, out, tracking_uri=uri)
    with pytest.raises(InputError, match="would be read as flows"):
        run(".", None, tracking_uri=elsewhere)
    assert [*files_in(Path())] == ["flows.csv"]


def test_a_url_that_lost_a_slash_is_no_folder():
    with pytest.raises(InputError, match="s3://b/m is a URL"):
        sweeps.load_model("o").save(Path("s3://b/m"))
    with pytest.raises(InputError, match="s3://b/x is a URL"):
        command("report s3://me:secret@b/x")
    with pytest.raises(InputError, match="s3://b/x is a URL"):
        sweeps.load_results("s3://b/x")
    with pytest.raises(InputError, match="cannot write to nowhere://b/x"):
        command("score o data --out nowhere:/b/x.csv")


def test_an_edited_threshold_stays_with_its_own_command():
    chosen = sweeps.load_model("o").trained.threshold
    edit_threshold()
    tested = run(test="data").tests("data")
    assert sweeps.load_model("o").trained.threshold == chosen
    assert sweeps.load_model("o/earlier/2").trained.threshold == 1e9
    edit_threshold()
    assert run(test="data").tests("data") == tested
    assert sweeps.load_model("o").trained.threshold == 1e9


@pytest.mark.parametrize("then", [{"width": 6}, {"test": "data"}])
def test_a_private_sweep_stays_private(then):
    shutil.rmtree("o/earlier")
    for path in Path("o").rglob("*"):
        path.chmod(path.stat().st_mode & 0o700)
    run(**then)
    assert [path for path in Path("o").rglob("[!.]*") if path.stat().st_mode & 0o077] == []


def test_mlflow_gets_the_chosen_threshold(here):
    chosen = sweeps.load_model("o").trained.threshold
    edit_threshold()
    run(tracking_uri=f"sqlite:///{here}/store/mlflow.db")
    (sent,) = Path("store").rglob("model.json")
    assert sweeps.load_model(sent.parent).trained.threshold == chosen
