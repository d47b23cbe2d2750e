"""How often to retrain, where the tasks are periods of one network."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import short_name, shortlist
from sweeps.report.tables import Table

TOLERABLE = 0.01  # the F1 that retraining less often may cost


def table(results: Results, dataset: str) -> Iterator[Table]:
    columns = {
        short_name(row): scores
        for _, row in shortlist(results, dataset).iterrows()
        if len(scores := _by_interval(results, dataset, row["trial"]))
    }
    if columns:
        frame = pd.DataFrame(columns)
        names = [_interval(index + 1, len(frame)) for index in frame.index]
        frame.insert(0, "a new model", names)
        yield Table("retraining", "Macro F1 on periods that are not yet learned", frame)


def findings(results: Results, dataset: str, winner: str) -> list[str]:
    if not len(scores := _by_interval(results, dataset, winner)):
        return []
    found = f"On each next period, before learning it, the winner scores F1 {scores[0]:.3f}"
    if len(scores) == 1:
        return [f"{found}. It takes three periods or more to tell how often to retrain."]
    # The longest interval up to which all are tolerable: a longer one that is, is so by luck.
    longest = int(np.cumprod(scores >= scores[0] - TOLERABLE).sum())
    within = f"within {100 * TOLERABLE:g} point of that"
    if longest == len(scores):
        advice = f"The first model stays {within}, so these periods needed no retraining."
    elif longest == 1:
        advice = f"Retrain every period: a longer interval does not stay {within}."
    else:
        advice = f"A new model {_interval(longest, len(scores))} stays {within}."
    return [f"{found}; never retrained, it scores {scores[-1]:.3f}. {advice}"]


def _by_interval(results: Results, dataset: str, trial: str) -> np.ndarray:
    """The mean over seeds. It is empty unless the tasks can be periods: one format, in order."""
    formats = {profile["format"] for profile in results.profiles.get(dataset, [])}
    if len(formats) > 1 or results.trials[trial].settings.get("cut") == "class":
        return np.empty(0)
    seeds = results.details(results.trials[trial])
    return np.mean([details.get("f1_by_interval", []) for details in seeds], axis=0)


def _interval(periods: int, longest: int) -> str:
    if periods == 1:
        return "every period"
    return "never" if periods == longest else f"every {periods} periods"
