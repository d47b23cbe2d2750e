"""Workers share views through Ray, and a sweep outlives the loss of what they shared."""

import pandas as pd
import pytest

from ids.flows.simulate import Traffic
from tests.sweeping import run_command, run_without_ray

PLUGIN = """
import os
from ids import training
from ids.contrastive.augmentations import AUGMENTATIONS
from ids.contrastive.edits import Shuffle

@AUGMENTATIONS.register("counted")
def counted(graph, rate, draws):
    with open(os.environ["DRAWS"], "a") as log:
        log.write(".")
    return Shuffle()

real = training.train

def train(data, config, seeds, device, cache):
    if os.environ["KILL"] and config.lr == 0.003 and seeds == [0]:
        import ray
        ray.kill(cache.actor, no_restart=False)
    return real(data, config, seeds, device, cache)

training.train = train
"""
SEEDS, EPOCHS, LRS = 2, 320, ["0.001", "0.002", "0.003", "0.004"]
SETTINGS = {
    "seeds": SEEDS,
    "epochs": EPOCHS,
    "rate": 30,
    "width": 8,
}


@pytest.mark.slow
@pytest.mark.parametrize("kill", ["", "the actor"])
def test_shared_views_give_the_results_of_one_process(tmp_path, monkeypatch, kill):
    flows = Traffic(flows=3000).write_csv(tmp_path / "flows.csv")
    (tmp_path / "mine.py").write_text(PLUGIN)
    monkeypatch.setenv("DRAWS", str(tmp_path / "draws"))
    monkeypatch.setenv("KILL", kill)
    given = SETTINGS | {"pair": "counted/perm-all-edges", "workers": 2, "lr": ",".join(LRS)}
    options = [f"--set={key}={value}" for key, value in given.items()]
    done = run_command(tmp_path, "run", "rates", flows, "--plugin=mine.py", "--out=out", *options)
    assert done.returncode == 0, done.stderr

    drawn = len((tmp_path / "draws").read_text()) / (SEEDS * EPOCHS)
    assert drawn > 1.5 if kill else 1 <= drawn < 1.5
    alone = run_without_ray(
        tmp_path / "alone", "rates", flows, pair="identity/perm-all-edges", lr=LRS, **SETTINGS
    )
    shared = pd.read_csv(tmp_path / "out" / "results.csv").query("positive == 'identity'")
    found, expected = (
        rows.query("role == 'candidate'").sort_values(["lr", "seed"])["pr_auc"].tolist()
        for rows in (shared, alone.rows)
    )
    assert found == pytest.approx(expected, rel=1e-5)
