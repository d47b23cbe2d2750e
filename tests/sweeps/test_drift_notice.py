import json

import pytest
from typer.testing import CliRunner

import sweeps
from ids.flows.simulate import Traffic
from sweeps.cli import app


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model, a file of its own traffic, and one in which most flows are attacks."""
    folder, flows = tmp_path_factory.mktemp("drift"), Traffic(8000, attack_share=0.1).frame()
    sweeps.train(flows[:4000], sees="flow", detector="nearest-neighbour").save(folder / "model")
    later = flows[4000:]
    later.to_csv(folder / "same.csv", index=False)
    later[(later["Label"] == 1) | (later.index % 20 == 0)].to_csv(folder / "raid.csv", index=False)
    return folder


def test_the_notice_says_what_moved_to_people_and_to_programs(folder, tmp_path):
    files = folder / "same.csv", folder / "raid.csv"
    for _ in range(2):  # it may replace its own output
        said = command("score", folder / "model", *files, "--drift", tmp_path / "drift.jsonl")
    same, raid = map(json.loads, (tmp_path / "drift.jsonl").read_text().splitlines())
    assert (same["drift"], same["changes"], raid["drift"]) == (False, [], True)
    assert raid["changes"] == sweeps.load_model(folder / "model").drift(files[1])
    assert said.count("Drift:") == 1 and said.index("raid") < said.index("Drift:")
    assert "points higher" in said and f"{raid['changes'][1]['name']} has moved" in said
    assert "keep this model" in said and "sweeps fit" not in said


def test_fit_says_when_it_gives_up_most_of_the_old_models_alerts(folder, tmp_path):
    said = [
        command(
            "fit", folder / "model", folder / name, "--alert-rate", rate, "--out", tmp_path / name
        )
        for name, rate in (("raid.csv", 0.01), ("same.csv", 0.1))
    ]
    assert ["keep the old one" in each for each in said] == [True, False]
