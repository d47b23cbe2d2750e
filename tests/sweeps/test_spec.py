"""From what a user types to the configurations that run, and bad input refused before Ray."""

import sys

import pandas as pd
import pytest
import torch

from ids.errors import InputError
from sweeps import sweep, train
from sweeps.cli import main
from sweeps.spec.options import parse_assignments
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec

HUNDRED = ",".join(map(str, range(1, 101)))


def configs(study, *assignments, **fields):
    spec = Spec.of(
        {"study": study, "data": "x.csv", "set": parse_assignments(assignments)} | fields
    )
    return list(resolve(spec).configs())


def test_the_studies_default_grids():
    grid = configs("augmentations")
    assert len({(config.positive, config.negative) for config in grid}) == len(grid) == 100
    assert {(config.rate, config.epochs, config.lr) for config in grid} == {(30, 500, 0.002)}
    rates = configs("rates")
    assert len(rates) == 36
    assert {config.rate for config in rates} == set(range(10, 100, 10))


def test_any_setting_becomes_an_axis_and_replaces_the_studys_own():
    grid = configs(
        "augmentations", "positive=identity", "negative=drop-nodes", "lr=1e-3, 0.01,0.010"
    )
    assert [(c.negative, c.lr) for c in grid] == [("drop-nodes", 0.001), ("drop-nodes", 0.01)]
    (only,) = configs("augmentations", "pair=drop-nodes+mask-edges/identity")
    assert (only.positive, only.negative) == ("drop-nodes+mask-edges", "identity")
    assert {c.positive for c in configs("rates", "positive=mask-edges")} == {"mask-edges"}


def test_the_users_settings_override_the_preset():
    config = configs("augmentations", "lr=0.003", preset="paper")[0]
    assert (config.protocol, config.features, config.epochs) == ("paper", "paper", 4000)
    assert configs("augmentations", "epochs=7", preset="paper")[0].epochs == 7


def test_a_spec_files_paths_start_in_its_own_folder(tmp_path):
    (tmp_path / "s.yaml").write_text("study: rates\ndata: a.csv\nset: {lr: 1e-3, rate: [5, 6]}")
    spec = Spec.read(tmp_path / "s.yaml")
    assert spec.data == [str(tmp_path / "a.csv")]
    assert {(c.lr, c.rate) for c in resolve(spec).configs()} == {(0.001, 5), (0.001, 6)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study: rates\nsets: {}", "did you mean 'set'"),
        ("data: a.csv", "study"),
        ("study: [", "not valid YAML"),
        ("- rates", "must hold keys"),
    ],
)
def test_a_bad_spec_file_is_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Spec.read(tmp_path / "s.yaml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("augmentation flows.csv", "did you mean 'augmentations'"),
        ("augmentations", "needs DATA"),
        ("augmentations absent.csv", "absent.csv"),
        ("absent.yaml", "absent.yaml"),
        ("augmentations benign.csv", "one class only"),
        ("augmentations flows.csv flows.csv", "given twice"),
        ("augmentations flows.csv --preset papers", "paper"),
        ("augmentations flows.csv --preset paper --set protocol=default", "contradicts"),
        ("augmentations flows.csv --plugin absent.py", "absent.py"),
        ("augmentations flows.csv --set label_column=Lable", "did you mean 'Label'"),
        ("augmentations flows.csv --set epoch=3", "did you mean 'epochs'"),
        ("augmentations flows.csv --set buffer=3", "unknown setting 'buffer'"),
        ("augmentations flows.csv --set positive=drop-node", "did you mean 'drop-nodes'"),
        ("augmentations flows.csv --set epochs=many", "whole number"),
        ("augmentations flows.csv --set epochs", "KEY=VALUE"),
        ("augmentations flows.csv --set rate=101", "between 1 and 100"),
        ("augmentations flows.csv --set lr=nan", "lr must be"),
        ("augmentations flows.csv --set split_seed=0,1", "one value"),
        ("augmentations flows.csv --set width=4096 --set depth=8", "GiB of memory"),
        (f"augmentations flows.csv --set epochs={HUNDRED} --set rate={HUNDRED}", "1,000,000 conf"),
        ("augmentations flows.csv --set method=anomal", "did you mean 'anomal-e'"),
        ("buffer flows.csv --set method=trees", "learns one dataset"),
        ("augmentations flows.csv --set quantities=byte", "did you mean 'bytes'"),
        ("augmentations flows.csv --test absent.csv", "absent.csv"),
        ("augmentations flows.csv --set split=time", "timestamps"),
        ("rates flows.csv --set pair=identity/identity --set positive=identity", "set twice"),
        pytest.param(
            "augmentations flows.csv --set device=cuda",
            "no GPU",
            marks=pytest.mark.skipif(torch.cuda.device_count() > 0, reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_gets_one_line_and_status_2_before_ray(
    arguments, message, flows_file, tmp_path, monkeypatch, capsys
):
    flows = pd.read_csv(flows_file)
    flows.to_csv(tmp_path / "flows.csv", index=False)
    flows[flows["Label"] == 0].to_csv(tmp_path / "benign.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sweeps.execution.memory.machine_bytes", lambda: 24 * 2**30)
    monkeypatch.setattr(sweep, "ray_session", lambda *_: pytest.fail("Ray was started"))
    monkeypatch.setattr(sys, "argv", ["sweeps", "run", *arguments.split()])
    with pytest.raises(SystemExit) as stop:
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert (stop.value.code, message in line) == (2, True), line
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_training_on_a_device_that_is_not_there_is_refused(flows_file, device):
    with pytest.raises(InputError, match="device"):
        train(flows_file, device=device)
