"""What to expect of a winner in use, and whether that is good enough to deploy."""

from typing import Any

import pandas as pd

from sweeps.analysis.results import Results
from sweeps.store.trials import Trial

LOWEST_FIT_F1 = 0.75  # midway between a perfect detector and one that flags nothing
HIGHEST_FIT_FPR = 0.1  # unless `max_fpr` says otherwise
_SPLIT_CAVEATS = {
    "random": "Test flows were picked at random and not by time, so later ones may differ more.",
    "host": "The split is by host and not by time, so later traffic may differ more than this.",
    "time within classes": (
        "Attacks are unevenly spread in time, so the latest flows of each class were held out."
    ),
}


def outlook(results: Results, dataset: str) -> list[str]:
    """A folder of format 1 has no conditions, and so nothing to say here."""
    winner = results.finished(dataset).iloc[0]
    if pd.isna(winner["expected_f1"]):
        return []
    trial, tests = results.trials[winner["trial"]], results.tests(dataset)
    details = results.details(trial)[0]
    alarms = _false_alarms(winner["expected_fpr"], details["benign_per_day"])
    expected = f"On later traffic, expect macro F1 {winner['expected_f1']:.3f}{alarms}."
    return [
        expected,
        *_worst(conditions_of(results, trial)),
        *map(_tested, tests),
        *_budget(winner),
        *filter(None, [_SPLIT_CAVEATS.get(details["split_by"])]),
    ]


def conditions_of(results: Results, trial: Trial) -> pd.DataFrame:
    """[conditions, metrics]: means over the seeds."""
    seeds = [own["conditions"] for own in results.details(trial) if "conditions" in own]
    rows = [{"condition": name, **own} for seed in seeds for name, own in seed.items()]
    table = pd.DataFrame(rows, columns=["condition", "f1", "recall", "fpr"])
    return table.groupby("condition", sort=False).mean()


def _false_alarms(rate: float, benign_per_day: float | None = None) -> str:
    if pd.isna(rate):
        return ""
    said = f", with {10_000 * rate:,.0f} false alarms for each 10,000 benign flows"
    if benign_per_day:
        said += (
            f" (about {float(f'{rate * benign_per_day:.2g}'):,.0f} a day at this capture's pace)"
        )
    return said


def _shortfalls(f1: float, fpr: float, max_fpr: float) -> list[str]:
    highest = max_fpr if max_fpr < 1 else HIGHEST_FIT_FPR
    reasons = {
        f"an F1 of {f1:.3f} is below {LOWEST_FIT_F1}": f1 < LOWEST_FIT_F1,
        f"{100 * fpr:.3g}% false alarms are above {100 * highest:g}%": fpr > highest,
    }
    return [reason for reason, holds in reasons.items() if holds]


def unfit(results: Results, dataset: str) -> list[str]:
    """The warning that comes before all else, if there is one."""
    candidates, tests = results.finished(dataset), results.tests(dataset)
    if pd.isna(candidates["expected_f1"].iloc[0]):
        return []
    scores = candidates[["expected_f1", "expected_fpr", "max_fpr"]].itertuples(index=False)
    winners, *others = (_shortfalls(*row) for row in scores)
    if winners:
        subject = "No candidate is" if all(others) else "The winner is not"
        return [f"{subject} fit to deploy: {' and '.join(winners)}."]
    for test in tests:
        measured = test["metrics"]
        if reasons := _shortfalls(
            measured["f1"], measured.get("fpr", 0), candidates["max_fpr"].iloc[0]
        ):
            return [f"The winner is not fit to deploy on {test['name']}: {' and '.join(reasons)}."]
    return []


def _worst(conditions: pd.DataFrame) -> list[str]:
    name = conditions["f1"].idxmin()
    f1, fpr = conditions.loc[name, ["f1", "fpr"]]
    lines = [f"Its worst mix of traffic is “{name}”: F1 {f1:.3f}{_false_alarms(fpr)}."]
    if conditions["fpr"].max() > (0 if pd.isna(fpr) else fpr):
        most = conditions["fpr"].idxmax()
        rate = 10_000 * conditions["fpr"][most]
        lines[0] += f" False alarms peak on “{most}”, at {rate:,.0f} for each 10,000."
    return lines


def _tested(test: dict[str, Any]) -> str:
    metrics, intervals = test["metrics"], test["intervals"]
    low, high = intervals["f1"]
    said = f"On {test['name']}, the saved model scores F1 {metrics['f1']:.3f}"
    said += f" (95% interval {low:.3f} to {high:.3f})"
    if "fpr" in metrics:
        low, high = (10_000 * end for end in intervals["fpr"])
        said += f"{_false_alarms(metrics['fpr'])} ({low:,.0f} to {high:,.0f})"
    return f"{said}."


def _budget(winner: pd.Series) -> list[str]:
    if winner["max_fpr"] == 1 or pd.isna(winner["worst_fpr"]):
        return []
    kept = "keeps to it too" if winner["worst_fpr"] <= winner["max_fpr"] else "goes over it"
    return [
        f"The threshold keeps to max_fpr={winner['max_fpr']:g} under every validation condition. "
        f"On test flows it {kept}, with {winner['worst_fpr']:.2%} at worst."
    ]
