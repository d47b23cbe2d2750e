"""What any sweep can say: what won, and whether its lead is more than the seeds' noise."""

from typing import Any

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import places

_UNITS = {"%": "%", " pt": " points"}


def no_winner(results: Results, dataset: str) -> list[str]:
    reasons = results.rows_of(dataset)["reason"].dropna().value_counts().index[:1]
    return [
        "No candidate has run all its seeds, so there is no winner.",
        *(f"The commonest failure was: {reason}." for reason in reasons),
    ]


def the_winner(results: Results, dataset: str) -> str:
    candidates = results.finished(dataset)
    said = f"The winner is {candidates['name'].iloc[0]}"
    if ties := int((places(candidates) == 1).sum()) - 1:
        others = "one other configuration" if ties == 1 else f"{ties:,} other configurations"
        return f"{said}. It ties with {others} on the validation flows, and was listed first."
    return f"{said}."


def beats_the_baseline(results: Results, dataset: str, kind: str = "configuration") -> str:
    """The answer of a grid. `kind` is what it sweeps over, such as `pair`."""
    candidates, effect = results.finished(dataset), results.study.effect
    winner, planned = candidates.iloc[0], results.candidates(dataset)
    own = results.trials[winner["trial"]].baseline
    baseline = each_ones = f"the baseline ({results.name_of(own)})"
    if len({trial.baseline for trial in planned}) > 1:
        baseline, each_ones = f"its baseline ({results.name_of(own)})", "its own baseline"
    if all(trial.baseline == trial.key for trial in planned):
        return f"No {kind} was run beside {each_ones}."
    if own not in set(candidates["trial"]):
        return f"The winner cannot be compared with {baseline}, which has not run all its seeds."
    if all(results.trials[key].baseline == key for key in candidates["trial"]):
        return f"No {kind} has run all its seeds, so none can be compared with {each_ones}."
    if results.seeds == 1:
        return f"One seed cannot show whether any {kind} beats {each_ones}."
    better = _better(candidates, effect.column)
    if better.iloc[0]:
        lead = f"{winner[effect.column]:.1f}{_UNITS[effect.unit]}"
        return f"The best {kind} beats {baseline} by {lead}."
    if not better.any():
        return f"No {kind} beats {each_ones} by more than chance."
    if own != winner["trial"]:
        other = "does" if baseline == each_ones else f"beats {each_ones}"
        return (
            f"The winner does not beat {baseline} on the test flows, though another {kind} {other}."
        )
    if baseline != each_ones:
        return f"The winner is a baseline, though another {kind} beats its own on the test flows."
    return f"No {kind} beats {baseline} on the validation flows, though some do on the test flows."


def statistics(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    winner = candidates.iloc[0]
    seeds = f"mean of {results.seeds} seeds" if results.seeds > 1 else "one seed"
    if winner.get("splits", 1) > 1:
        interval = f"{max(winner['f1_low'], 0):.3f} to {min(winner['f1_high'], 1):.3f}"
        seeds = f"mean of {results.seeds} splits; 95% interval {interval}"
    roles = "The validation flows choose the winner, and the test flows only measure it."
    if results.chooses_on_test:
        roles = "Under the published protocol, the validation flows are the test flows."
    return [
        f"Best on validation: {winner['name']}, with test macro F1 {winner['f1']:.3f} ({seeds}). "
        + roles,
        *([] if results.study.search else against_baseline(results, dataset, candidates)),
        *_ties(results, candidates),
        *_controls_above(results, winner),
        *_test_set_noise(results.saved_origin(dataset)),
        *_mixed_devices(results, dataset),
    ]


def _mixed_devices(results: Results, dataset: str) -> list[str]:
    rows = results.rows.query("dataset == @dataset and role == 'candidate' and status == 'ok'")
    if not 0 < (on_gpu := int((rows["device"] == "cuda").sum())) < len(rows):
        return []
    return [
        f"{on_gpu:,} of the candidates' {len(rows):,} results are from a GPU and the others from "
        "the CPU. The two draw other random numbers, so equal seeds are not paired across them."
    ]


def against_baseline(results: Results, dataset: str, candidates: pd.DataFrame) -> list[str]:
    if results.seeds == 1:
        return []
    winner, effect = candidates.iloc[0], results.study.effect
    gain, low, high = (winner[effect.column + end] for end in ("", "_low", "_high"))
    unit, baseline = _UNITS[effect.unit], results.trials[winner["trial"]].baseline
    if baseline == winner["trial"]:
        lines = ["The winner is the baseline itself."]
    elif pd.isna(low):
        lines = ["The baseline has not run all its seeds, so the two cannot be compared."]
    else:
        real = "better" if gain > 0 else "worse"
        judged = f"is {real} than" if winner["significant"] else "is within seed noise of"
        lines = [
            f"On the test flows it {judged} the baseline ({results.name_of(baseline)}): "
            f"{gain:+.2f}{unit}, with a 95% interval of {low:+.2f} to {high:+.2f}. The interval "
            "allows for the number of configurations that were tried."
        ]
    if len(candidates) == 1 or (comparison := results.comparison(dataset)) is None:
        return lines
    better = int(_better(candidates, effect.column).sum())
    lines.append(
        f"Of {len(candidates)} candidates, {better or 'none'} beat the baseline beyond seed noise."
    )
    needed = comparison.noise.seeds_to_detect(1, comparison.comparisons, comparison.families)
    if needed > results.seeds and results.rows["method"].nunique() == 1:
        lines.append(
            f"A real gain of 1{unit.removesuffix('s')} could go unseen with {results.seeds} seeds; "
            f"it takes about {needed:,} to find one."
        )
    return lines


def _better(candidates: pd.DataFrame, effect: str) -> pd.Series:
    return (candidates["significant"] & (candidates[effect] > 0)).fillna(False)


def _ties(results: Results, candidates: pd.DataFrame) -> list[str]:
    if results.seeds == 1:
        return ["One seed cannot tell a difference from chance: use `--set seeds=5`."]
    if len(candidates) == 1:
        return []
    tied, kind = candidates["tied_with_best"], "finalists" if results.study.search else "candidates"
    return [
        f"{tied.sum()} of the {len(tied)} {kind} {'are' if tied.sum() > 1 else 'is'} within seed "
        f"noise of the best on the test flows, {'including' if tied.iloc[0] else 'but not'} the "
        "winner. Seed noise is how much a score changes when a training is repeated with other "
        "random numbers."
    ]


def _controls_above(results: Results, winner: pd.Series) -> list[str]:
    controls = results.controls_of(winner["trial"])
    if not len(above := controls.index[controls[CHOSEN_ON] > winner[CHOSEN_ON]]):
        return []
    return [
        f"Some controls score above the winner on the validation flows ({', '.join(above)}). A "
        "control is a yardstick that is run for comparison, so it cannot be chosen."
    ]


def _test_set_noise(origin: dict[str, Any]) -> list[str]:
    if "f1_interval" not in origin.get("details", {}):
        return []
    low, high = origin["details"]["f1_interval"]
    return [
        f"The saved model's test F1 is {origin['metrics']['f1']:.3f}. With another sample of test "
        f"flows it could be from {low:.3f} to {high:.3f}, and more seeds cannot narrow that."
    ]
