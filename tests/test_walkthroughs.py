"""The walk-throughs' commands run as they are printed, briefly and on simulated flows."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ids.flows.simulate import Traffic
from sweeps.cli import app
from tests.sweeping import PROJECT, without_figures

QUICK = ["executor=in-process", "seeds=2", "width=8"]
BY_STUDY = {"best": ["trials=6", "finalists=1"], "augmentations": ["positive=drop-nodes"]}
DOWNLOADS = {
    "engineer": ["earlier/monday.csv", "earlier/tuesday.csv", "thursday.csv"],
    "researcher": ["UNSW-NB15_1.csv"],
}


@pytest.mark.parametrize("reader", DOWNLOADS)
def test_every_command_succeeds(reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("earlier").mkdir()
    for seed, name in enumerate(DOWNLOADS[reader]):
        Traffic(1200, 40, 120, 0.2, seed=seed).write_csv(name)
    page = (PROJECT / f"docs/{reader}.md").read_text(encoding="utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    assert len(commands) >= 4
    for command in commands:
        program, *words = shlex.split(command)
        if program != "sweeps":
            subprocess.run(command, shell=True, check=True)
            continue
        if words[0] == "run":
            epochs = [] if "epochs=" in command else ["epochs=2"]
            words += [f"--set={each}" for each in (*QUICK, *epochs, *BY_STUDY.get(words[1], ()))]
        with without_figures():
            done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, f"{command}\n{done.output}"
    for written in re.findall(r"`((?:runs/|scores|alerts)[\w/.]+)`", page):
        assert Path(written).is_file(), written
