"""`best/` holds the weights that were scored, even where training cannot be repeated."""

import os
import shutil

import pytest

import sweeps
from ids import training
from ids.contrastive import fitting
from ids.contrastive.scorer import ContrastiveScorer
from ids.evaluation.metrics import Scores
from ids.flows.split import split_flows
from tests.sweeping import run_without_ray

QUICK = {"positive": "identity", "seeds": 2, "epochs": 2, "width": 8}


@pytest.fixture
def fits(monkeypatch):
    """As on a GPU, no two fits are alike. It lists the candidates' fits."""
    made, train = [], training.train

    def counted(data, config, seeds, *others):
        made.extend(seeds if config.role == "candidate" else [])
        return train(data, config, seeds, *others)

    monkeypatch.setattr(fitting, "derive_seed", lambda *_: int.from_bytes(os.urandom(7)))
    monkeypatch.setattr(training, "train", counted)
    return made


def assert_best_is_what_was_scored(results, flows_file):
    model, table = sweeps.load_model(results.folder.path), sweeps.read_flows(flows_file)
    split = split_flows(table, model.trained.config)
    held_out = table.take(split.held_out)
    scores = Scores.tallied(model.score(held_out)["score"].to_numpy())
    rows = results.rows[results.rows["trial"] == results.summary["trial"][0]]
    row = rows.loc[rows["val_score"].idxmax()]
    assert scores.rankings(held_out.labels, split.test)[0].pr_auc() == pytest.approx(row["pr_auc"])


def test_the_winner_is_not_trained_again(flows_file, tmp_path, fits):
    results = run_without_ray(
        tmp_path, "augmentations", flows_file, negative=["mask-edges", "drop-nodes"], **QUICK
    )
    assert len(fits) == 3 * 2
    assert_best_is_what_was_scored(results, flows_file)


def test_a_winner_whose_weights_are_gone_is_scored_again(flows_file, tmp_path, fits):
    arguments = tmp_path, "augmentations", flows_file
    run_without_ray(*arguments, negative="mask-edges", **QUICK)
    shutil.rmtree(tmp_path / "best")
    assert_best_is_what_was_scored(
        run_without_ray(*arguments, negative="mask-edges", **QUICK), flows_file
    )
    assert len(fits) > 2 * 2


def test_a_model_that_cannot_be_stored_is_said_and_costs_no_result(
    flows_file, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(ContrastiveScorer, "stored", lambda _: 1 / 0)
    results = run_without_ray(tmp_path, "augmentations", flows_file, negative="mask-edges", **QUICK)
    assert "the winner could not be saved for flows: ZeroDivisionError" in capsys.readouterr().err
    assert results.failures.empty and not (tmp_path / "best").exists()
