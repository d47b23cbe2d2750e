"""The few configurations that a reader compares: the best, their baseline and the controls."""

import pandas as pd

from ids.results import CHOSEN_ON
from ids.settings import unchecked
from sweeps.analysis.results import Results
from sweeps.spec.resolve import starting_point


def places(candidates: pd.DataFrame) -> pd.Series:
    """From 1. Candidates with equal validation scores share a place."""
    return candidates[CHOSEN_ON].round(12).rank(method="min", ascending=False).astype("Int64")


def default_of(results: Results, dataset: str) -> str | None:
    """The key of the configuration that a search started from, once that has run the final."""
    study, start = results.study, starting_point(results.study, results.spec)
    # Another method has defaults for the settings that the study's own method lacks.
    start = vars(unchecked(study.rivals.get(start["method"], study.settings), start)) | start
    if study.settings.in_sequence:  # a trial records the α policy that `auto` stands for
        start |= unchecked(study.settings, start).described()
    for key in results.finished(dataset)["trial"]:
        if all(v in (None, start.get(k, v)) for k, v in results.trials[key].settings.items()):
            return key
    return None


def shortlist(results: Results, dataset: str, leaders: int = 1) -> pd.DataFrame:
    """Summary rows, with each candidate's `place` and its `part`.

    That is winner, baseline or control. In a search, the default stands in for the baseline.
    `label` is the name, and says which rows the others are compared with.
    """
    candidates = results.finished(dataset)
    if (winner := results.winner(dataset)) is None:
        return candidates.assign(place="", part="", label="")

    reference, word = winner.baseline, "baseline"
    if results.study.search:
        reference, word = default_of(results, dataset), "default"
    parts, place = {reference: word, winner.key: "winner"}, places(candidates)
    references = (
        [reference] if results.study.search else [t.baseline for t in results.candidates(dataset)]
    )
    candidates = candidates.assign(
        place=place.astype(str).where(~place.duplicated(keep=False), place.astype(str) + " (tie)"),
        part=[parts.get(key, "") for key in candidates["trial"]],
        label=candidates["name"].where(
            ~candidates["trial"].isin(references), candidates["name"] + f" ({word})"
        ),
    ).reset_index(drop=True)
    controls = results.controls_of(winner.key)
    controls = controls.assign(
        place="control", part="control", name=controls.index, label=controls.index
    )
    shown = candidates[(candidates.index < leaders) | (candidates["part"] != "")]
    return pd.concat([shown, controls], ignore_index=True)


def short_name(row: pd.Series) -> str:
    """For a column or a legend."""
    return row["name"] if row["part"] == "control" else row["part"]
