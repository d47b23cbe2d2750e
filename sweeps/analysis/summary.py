"""From a row per seed to a row per configuration, with intervals and the winner first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.statistics import Noise, mean_margin
from sweeps.spec.study import Effect


@dataclass(frozen=True)
class Comparison:
    """One dataset's candidates against their baselines, in the unit of the effect."""

    noise: Noise
    comparisons: int  # in the largest family
    families: int  # one for each baseline

    @property
    def margin(self) -> float:
        return self.noise.margin(self.comparisons, self.families)


def by_seed(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """[trials, seeds], of the trials that have every seed."""
    ok = rows[rows["status"] == "ok"]
    return ok.pivot(index="trial", columns="seed", values=column).dropna()


def lead_margin(
    rows: pd.DataFrame, candidates: pd.Series, other: str, metric: str = "f1"
) -> float | None:
    """The F1 by which the first of `candidates` must lead the trial `other` to be beyond noise.

    It was picked from many, so it is judged as one of many. Some detectors have no seed noise at
    all, and would dilute the pool, so the noise of the two themselves counts if it is larger.
    """
    f1 = by_seed(rows, metric)
    trials = list(dict.fromkeys([candidates.iloc[0], other, *candidates]))
    pooled, own = (Noise.pooled([f1.loc[some].to_numpy()]) for some in (trials, trials[:2]))
    if pooled is None or own is None:
        return None
    return max(pooled.margin(len(trials) - 1), own.margin(1))


def compare(rows: pd.DataFrame, effect: str, baselines: dict[str, str | None]) -> Comparison | None:
    effects = by_seed(rows, effect)
    groups = []
    for baseline, group in effects.groupby(effects.index.map(baselines)):
        with_baseline = group.reindex(group.index.union([baseline]), fill_value=0.0)
        if len(with_baseline) > 1:
            groups.append(with_baseline.to_numpy())
    noise = Noise.pooled(groups)
    return Comparison(noise, max(map(len, groups)) - 1, len(groups)) if noise else None


def summarise(
    rows: pd.DataFrame,
    metrics: list[str],
    lead: Effect,
    seeds: int,
    baselines: dict[str, str | None],
) -> pd.DataFrame:
    """The summary of one dataset's rows."""
    effect = lead.column
    per_seed = ["seed", "status", "reason", "device", "seconds", *metrics]
    summary = rows.drop(columns=per_seed).drop_duplicates("trial").set_index("trial")
    scored = rows[rows["status"] != "failed"].groupby("trial")
    # `failed` sorts before the others, so one failed seed marks its configuration.
    summary["status"] = rows.groupby("trial")["status"].min()
    summary["n_seeds"] = scored.size().reindex(summary.index, fill_value=0)
    summary[[*metrics, "seconds"]] = scored[[*metrics, "seconds"]].mean()
    for metric in (name for name in ("f1", "expected_f1") if name in metrics):
        margin = mean_margin(scored[metric].std(), summary["n_seeds"])
        summary[f"{metric}_low"] = summary[metric] - margin
        summary[f"{metric}_high"] = summary[metric] + margin

    candidate = summary["role"] == "candidate"
    complete = (summary["status"] == "ok") & (summary["n_seeds"] == seeds)
    comparison = compare(rows, effect, baselines)
    compared = complete & (summary.index != summary.index.map(baselines))
    reach = pd.Series(comparison and comparison.margin, summary.index, float)
    if comparison and _has_several_methods(rows):
        reach = paired_margins(by_seed(rows, effect), comparison.comparisons).reindex(reach.index)
    reach = reach.where(compared)
    summary[f"{effect}_low"] = summary[effect] - reach
    summary[f"{effect}_high"] = summary[effect] + reach
    summary["significant"] = (summary[effect].abs() > reach + 1e-9).astype("boolean")
    summary["significant"] = summary["significant"].where(summary[f"{effect}_low"].notna())
    summary["tied_with_best"] = _tied_with_best(rows[rows["role"] == "candidate"], lead.metric)

    # Rounded, so that the order of a sum cannot break a tie: the earlier trial takes it.
    order = pd.DataFrame(
        {"a": candidate & complete, "b": candidate, "c": summary[CHOSEN_ON].round(12)}
    ).sort_values(["a", "b", "c"], ascending=False, kind="stable")
    return summary.loc[order.index].reset_index()[[*summary.columns, "trial"]]


def paired_margins(
    differences: pd.DataFrame, comparisons: int, two_sided: bool = True
) -> pd.Series:
    """For each row of [trials, seeds], from its own noise alone. They hold for all at once."""

    def margin(row: np.ndarray) -> float:
        noise = Noise.pooled([np.stack([row, np.zeros_like(row)])])
        return noise.margin(1, max(comparisons, 1), two_sided) if noise else np.nan

    return pd.Series(list(map(margin, differences.to_numpy())), differences.index, float)


def _has_several_methods(rows: pd.DataFrame) -> bool:
    """Their seed noise can differ a hundredfold, so it must not be pooled."""
    return "method" in rows and rows["method"].nunique() > 1


def _tied_with_best(rows: pd.DataFrame, metric: str) -> pd.Series:
    """Gupta's subset: it holds the truly best configuration 19 times in 20."""
    f1 = by_seed(rows, metric)
    noise = Noise.pooled([f1.to_numpy()]) if len(f1) else None
    if noise is None:
        return pd.Series(dtype="boolean")
    means = f1.mean(axis=1)
    reach: Any = noise.margin(len(f1) - 1, two_sided=False)
    if _has_several_methods(rows):
        reach = paired_margins(f1 - f1.loc[means.idxmax()], len(f1) - 1, two_sided=False)
    return (means >= means.max() - reach - 1e-12).astype("boolean")
