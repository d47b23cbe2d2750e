"""Where replay stands between its two bounds, and how small a buffer is enough."""

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.methods.replay import intervals

ENOUGH = 0.01  # the validation F1 that a smaller buffer may cost


def findings(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    winner = candidates.iloc[0]
    bounds = results.controls_of(winner["trial"])
    if len(bounds) < 2:
        return ["A bound has not run all its seeds, so replay cannot be placed between the two."]
    finetune, joint = bounds.loc["finetune"], bounds.loc["joint"]
    baseline = results.trials[winner["trial"]].baseline
    return [
        f"Fine-tuning {_outcome(finetune)}; joint training {_outcome(joint)}.",
        *(
            f"The baseline, the paper's method with as large a buffer, {_outcome(row)}."
            for _, row in candidates.iloc[1:].iterrows()
            if row["trial"] == baseline
        ),
        f"The winner {_outcome(winner)}.",
        *_what_is_enough(candidates, finetune, joint, "alpha" in results.varying),
        *intervals.findings(results, dataset, winner["trial"]),
    ]


def _what_is_enough(
    candidates: pd.DataFrame, finetune: pd.Series, joint: pd.Series, by_alpha: bool
) -> list[str]:
    """Decided on validation flows. Joint training can overfit, so the winner may set the mark."""
    best = candidates[CHOSEN_ON].max()
    mark, setter = max((joint[CHOSEN_ON], "joint training"), (best, "the winner"))
    near = f"within {100 * ENOUGH:g} point of {setter} on validation"
    enough = candidates[candidates[CHOSEN_ON] >= mark - ENOUGH]
    if finetune[CHOSEN_ON] >= mark - ENOUGH:
        lines = [f"These tasks need no buffer: fine-tuning ends {near}."]
    elif enough.empty:
        lines = [
            f"No buffer tried ends {near}: the best is {100 * (mark - best):.1f} points short."
        ]
    else:
        smallest = enough.sort_values("buffer", kind="stable").iloc[0]
        lines = [
            f"A buffer of {smallest['buffer']:,} flows is enough: {smallest['name']} ends {near}. "
            f"On test flows it {_outcome(smallest)}."
        ]
    if by_alpha and len(policies := enough["alpha"].dropna().unique()):
        lines.append(f"The α policies that end {near}: {', '.join(policies)}.")
    return lines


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
    return f"The Pareto front, chosen on validation, with test F1: {'; '.join(points)}."
