"""Where replay stands between its two bounds, and how small a buffer is enough."""

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.verdict import beats_the_baseline
from sweeps.methods.replay import intervals

ENOUGH = 0.01  # the validation F1 that a smaller buffer may cost
_THE_WINNER = "the winner"


def findings(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    winner = candidates.iloc[0]
    bounds = results.controls_of(winner["trial"])
    if len(bounds) < 2:
        return []
    finetune, joint = bounds.loc["finetune"], bounds.loc["joint"]
    baseline = results.trials[winner["trial"]].baseline
    return [
        f"Fine-tuning, which keeps no old flow, {_outcome(finetune)}.",
        f"Joint training, which keeps them all, {_outcome(joint)}.",
        *(
            f"The baseline, the paper's method with as large a buffer, {_outcome(row)}."
            for _, row in candidates.iloc[1:].iterrows()
            if row["trial"] == baseline
        ),
        f"The winner {_outcome(winner)}.",
        *intervals.findings(results, dataset, winner["trial"]),
    ]


def what_is_enough(results: Results, dataset: str) -> list[str]:
    enough, near, instead = _near_the_best(results, dataset)
    if instead:
        return [instead]
    smallest = enough.sort_values("buffer", kind="stable").iloc[0]
    sizes = [trial.settings["buffer"] for trial in results.candidates(dataset)]
    least = smallest["buffer"] == min(sizes) < max(sizes)
    if near.endswith(_THE_WINNER) and smallest["trial"] == enough["trial"].iloc[0]:
        near = "no worse on the validation flows than by keeping every flow"
    return [
        f"{smallest['buffer']:,} flows are enough{', the smallest size tried' if least else ''}.",
        f"With {smallest['name']}, the model ends {near}. On test flows it {_outcome(smallest)}.",
    ]


def which_alpha(results: Results, dataset: str) -> list[str]:
    enough, near, instead = _near_the_best(results, dataset)
    lines = [beats_the_baseline(results, dataset, "α policy")]
    if policies := list(enough["alpha"].dropna().unique()):
        instead = instead or f"These α policies end {near}: {', '.join(policies)}."
    return [*lines, *filter(None, [instead])]


def _near_the_best(results: Results, dataset: str) -> tuple[pd.DataFrame, str, str]:
    """The candidates that are good enough, what that means, and any reason not to ask which.

    It is decided on validation flows. Joint training can overfit, so the winner may set the mark.
    """
    candidates = results.finished(dataset)
    bounds = results.controls_of(candidates["trial"].iloc[0])[CHOSEN_ON]
    if len(bounds) < 2:
        unknown = "A control has not run all its seeds, so no buffer can be called enough."
        return candidates[:0], "", unknown
    best = candidates[CHOSEN_ON].max()
    mark, setter = max((bounds["joint"], "keeping every flow"), (best, _THE_WINNER))
    near = f"within {100 * ENOUGH:g} point of {setter}"
    enough, instead = candidates[candidates[CHOSEN_ON] >= mark - ENOUGH], ""
    if bounds["finetune"] >= mark - ENOUGH:
        instead = f"These tasks need no buffer: without one, the model ends {near}."
    elif enough.empty:
        instead = (
            f"No buffer tried ends {near}: the best is {100 * (mark - best):.1f} points short."
        )
    return enough, near, instead


def _outcome(row: pd.Series) -> str:
    lost = round(row["forgetting"], 1)
    forgotten = f"{lost:.1f} points" if lost > 0 else "nothing"
    return f"forgets {forgotten} and ends at F1 {row['f1']:.3f}"


def pareto_front(results: Results, dataset: str) -> pd.DataFrame:
    """The finalists that no other beats on validation with a buffer as small, smallest first."""
    finalists = results.finished(dataset).sort_values("buffer", kind="stable")
    return finalists[
        finalists[CHOSEN_ON] > finalists[CHOSEN_ON].cummax().shift(fill_value=-1) + 1e-12
    ]


def describe_front(results: Results, dataset: str) -> str:
    points = (f"{p.buffer:,} flows {p.f1:.3f}" for p in pareto_front(results, dataset).itertuples())
    return f"The Pareto front (sizes that beat all smaller ones), by test F1: {'; '.join(points)}."
