"""The plain answer of a sweep: what to expect, what won, and whether that is more than noise."""

from typing import Any

import pandas as pd

from sweeps.analysis.outlook import outlook
from sweeps.analysis.results import Results


def verdict(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    if candidates.empty:
        return ["No candidate has run all its seeds, so there is no winner."]
    winner = candidates.iloc[0]
    seeds = f"mean of {results.seeds} seeds" if results.seeds > 1 else "one seed"
    if winner.get("splits", 1) > 1:
        interval = f"{max(winner['f1_low'], 0):.3f} to {min(winner['f1_high'], 1):.3f}"
        seeds = f"mean of {results.seeds} splits; 95% interval {interval}"
    return [
        *outlook(results, dataset),
        f"Best on validation: {winner['name']}, with test macro F1 {winner['f1']:.3f} ({seeds}).",
        *against_baseline(results, dataset, candidates),
        *_test_set_noise(results.saved_origin(dataset)),
    ]


def against_baseline(results: Results, dataset: str, candidates: pd.DataFrame) -> list[str]:
    if results.seeds == 1:
        return ["One seed cannot tell a difference from noise."]
    winner, effect = candidates.iloc[0], results.study.effect
    gain, low, high = (winner[effect.column + end] for end in ("", "_low", "_high"))
    if results.trials[winner["trial"]].baseline == winner["trial"]:
        first = "It is its own baseline."
    elif pd.isna(low):
        first = "Its baseline has not run all its seeds, so the two cannot be compared."
    else:
        real = "better" if gain > 0 else "worse"
        judged = f"is {real} than" if winner["significant"] else "cannot be told from"
        first = (
            f"On test flows it {judged} the baseline: {gain:+.2f}{effect.unit} "
            f"(simultaneous 95% interval {low:+.2f} to {high:+.2f})."
        )
    if len(candidates) == 1:
        return [first]
    tied = f"{int(candidates['tied_with_best'].sum())} are within seed noise of the best"
    if (comparison := results.comparison(dataset)) is None:
        return [first, f"Of {len(candidates)} candidates, {tied}."]
    better = int((candidates["significant"] & (candidates[effect.column] > 0)).sum())
    needed = comparison.noise.seeds_to_detect(1, comparison.comparisons, comparison.families)
    return [
        first,
        f"Of {len(candidates)} candidates, {better} beat the baseline beyond noise, and {tied}.",
        *_unseen_gain(effect.unit, results.seeds, needed),
    ]


def _unseen_gain(unit: str, seeds: int, needed: int) -> list[str]:
    if needed <= seeds:
        return []
    return [
        f"A real gain of 1{unit} could go unseen with {seeds} seeds; it takes {needed:,} to find "
        "one four times in five."
    ]


def _test_set_noise(origin: dict[str, Any]) -> list[str]:
    if "f1_interval" not in origin.get("details", {}):
        return []
    low, high = origin["details"]["f1_interval"]
    return [
        f"The test set has noise of its own, which more seeds cannot remove: redrawing its host "
        f"pairs puts the saved model's F1 of {origin['metrics']['f1']:.3f} between {low:.3f} and "
        f"{high:.3f}."
    ]
