"""What the controls say of a contrastive winner, and what the grid says of the paper's claims."""

from itertools import combinations

import numpy as np
import pandas as pd

from ids.contrastive.published import KINDS
from sweeps.analysis.results import Results
from sweeps.analysis.statistics import mean_margin
from sweeps.analysis.summary import lead_margin

KIND_OF = {name: kind for kind, names in KINDS.items() for name in names}
_NEGLIGIBLE = 0.01
_WHAT_IT_ISOLATES = {
    "raw-flows": ("The encoder", "the same detector on raw flows"),
    "untrained": ("Training", "an untrained encoder"),
}


def findings(results: Results, dataset: str) -> list[str]:
    return [
        *against_controls(results, dataset),
        *_claims(results, dataset),
        *(_carry_over(results) if dataset == results.datasets[-1] else ()),
    ]


def against_controls(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    winner, lines = candidates.iloc[0], []
    controls = results.controls_of(winner["trial"])
    if winner["sees"] == "flow":
        lines.append("The winner uses no encoder: its detector reads each flow's own features.")
        for f1 in candidates.loc[candidates["sees"].isin(["hosts", "both"]), "f1"][:1]:
            lines.append(f"The best candidate with an encoder scores {f1:.3f}.")
    for control, (subject, other) in _WHAT_IT_ISOLATES.items():
        if control not in controls.index or winner["sees"] == "flow":
            continue
        lead = winner["f1"] - controls["f1"][control]
        margin = lead_margin(
            results.rows_of(dataset), candidates["trial"], controls["trial"][control]
        )
        scores = f"{other} scores {controls['f1'][control]:.3f}"
        lines.append(_judged(subject, lead, margin, scores))
    if {"known-sources", "pair-ceiling"} <= set(controls.index):
        lines.append(
            f"Simply flagging the sources that attacked in training scores "
            f"{controls['f1']['known-sources']:.3f}. No detector that gives all the flows between "
            f"two hosts one score can exceed about {controls['f1']['pair-ceiling']:.3f}."
        )
    if winner["features"] == "paper" and winner["protocol"] != "paper":
        lines.append("Its features encode categories with the training labels.")
    return lines


def _judged(subject: str, lead: float, margin: float | None, scores: str) -> str:
    """A lead within its margin shows nothing, unless the margin is small too."""
    if margin is None:
        return f"One seed cannot show whether {subject.lower()} helps: {scores}."
    if lead - margin > 0:
        return f"{subject} helps: {scores}."
    if lead + margin < 0:
        return f"{subject} does harm: {scores}."
    if lead + margin < _NEGLIGIBLE:
        return f"{subject} adds less than {100 * _NEGLIGIBLE:g} point of F1, if anything: {scores}."
    return (
        f"These seeds cannot show whether {subject.lower()} helps: {scores}, so the winner's lead "
        f"is {100 * lead:+.1f} ± {100 * margin:.1f} points."
    )


def _with_kinds(results: Results, dataset: str) -> pd.DataFrame:
    rows = results.rows_of(dataset)
    rows = rows[rows["trial"].isin(results.finished(dataset)["trial"]) & rows["f1_gain"].notna()]
    rows = rows[rows["method"] == results.study.method]
    kinds = {f"{role} kind": rows[role].map(KIND_OF) for role in ("positive", "negative")}
    return rows.assign(**kinds).dropna(subset=list(kinds))


def kind_table(results: Results, dataset: str) -> pd.DataFrame:
    """Mean F1 gain by kind of positive (rows) and of negative (columns)."""
    table = _with_kinds(results, dataset).pivot_table("f1_gain", "positive kind", "negative kind")
    return table.reindex([k for k in KINDS if k in table.index])[[k for k in KINDS if k in table]]


def _claims(results: Results, dataset: str) -> list[str]:
    rows = _with_kinds(results, dataset)
    pairs = len(rows[["positive", "negative"]].drop_duplicates())
    if pairs < 4 or pairs != rows["positive"].nunique() * rows["negative"].nunique():
        return []  # only a full grid compares like with like
    kinds = rows[["positive kind", "negative kind"]]
    crossed = (kinds == "attributive").any(axis=1) & (kinds == "topological").any(axis=1)
    claims = {
        "pairs that cross an attributive with a topological view beat the rest": crossed,
        "other positives beat `identity`": rows["positive"] != "identity",
    }
    lines = []
    for claim, favoured in claims.items():
        if favoured.all() or not favoured.any() or results.seeds < 2:
            continue
        means = rows.groupby([favoured, "seed"])["f1_gain"].mean()
        lead = means[True] - means[False]
        margin = float(mean_margin(lead.std(), np.array(len(lead))))
        clear = abs(lead.mean()) > margin + 1e-9
        judged = ("holds" if lead.mean() > 0 else "is reversed") if clear else "is not shown"
        lines.append(
            f"The paper's claim that {claim} {judged} here: {lead.mean():+.2f}% ± {margin:.2f}."
        )
    return lines


def _carry_over(results: Results) -> list[str]:
    lines = []
    for first, second in combinations(results.datasets, 2):
        f1 = pd.concat(
            [results.finished(d).set_index("name")["f1"] for d in (first, second)],
            axis=1,
            join="inner",
        )
        if len(f1) < 4:
            continue
        subject = f"The rankings on {first} and on {second}"
        if (f1.nunique() == 1).any():
            lines.append(f"{subject} cannot be compared: on one, all candidates score the same.")
        else:
            lines.append(
                f"{subject} have a Spearman correlation of {f1.corr('spearman').iloc[0, 1]:+.2f} "
                "(1 is the same order, 0 no relation)."
            )
    return lines
