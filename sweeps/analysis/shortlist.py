"""The few configurations that a reader compares: the best, their baseline and the controls."""

import pandas as pd

from sweeps.analysis.results import Results


def shortlist(results: Results, dataset: str, leaders: int = 1) -> pd.DataFrame:
    """Summary rows, with each candidate's `place` and a `part`: winner, baseline or control."""
    candidates = results.finished(dataset)
    if (winner := results.winner(dataset)) is None:
        return candidates.assign(place=0, part="", is_baseline=False)

    parts = {winner.baseline: "baseline", winner.key: "winner"}
    candidates = candidates.assign(
        place=pd.array(range(1, len(candidates) + 1), "Int64"),
        part=[parts.get(key, "") for key in candidates["trial"]],
    )
    controls = results.controls_of(winner.key)
    controls = controls.assign(part="control", name=controls.index)
    shown = candidates[(candidates["place"] <= leaders) | (candidates["part"] != "")]
    rows = pd.concat([shown, controls], ignore_index=True)
    return rows.assign(is_baseline=rows["trial"] == winner.baseline)


def short_name(row: pd.Series) -> str:
    """For a column or a legend."""
    return row["name"] if row["part"] == "control" else row["part"]
