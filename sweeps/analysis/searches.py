"""What a search found out: which settings mattered, and what it gained."""

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.summary import lead_margin
from sweeps.planning.search import RACING_SEEDS
from sweeps.spec.resolve import starting_point

_ENOUGH_FOR_IMPORTANCE = 10
_FEWEST_BEST = 5  # fewer would agree by chance


def explored(results: Results, dataset: str) -> pd.DataFrame:
    """The searched settings and validation score of each proposal at its first seed, in order."""
    first = {key: results.journal.get(key, RACING_SEEDS[0]) for key in results.trials}
    rows = [
        {k: str(v) for k, v in trial.settings.items() if v is not None}
        | {CHOSEN_ON: record.metrics.get(CHOSEN_ON, record.metrics["val_f1"])}
        for trial in results.trials.values()
        if trial.dataset == dataset and (record := first[trial.key]) and not record.failure
    ]
    return pd.DataFrame(rows, columns=[*results.varying, CHOSEN_ON])


def importance(results: Results, dataset: str) -> pd.Series:
    """The share of the proposals' ranking that each setting explains alone, largest first.

    It is ω² on ranks. Scores themselves would let a few terrible proposals outweigh all that
    tells the good ones apart.
    """
    tried = explored(results, dataset)
    ranks = tried[CHOSEN_ON].rank()
    if len(tried) < _ENOUGH_FOR_IMPORTANCE or ranks.nunique() == 1:
        return pd.Series(dtype=float)
    shares = {}
    for key in results.varying:
        read = ranks[tried[key].notna()]
        groups = read.groupby(tried[key])
        if 1 < groups.ngroups < len(read):
            within = ((read - groups.transform("mean")) ** 2).sum() / (len(read) - groups.ngroups)
            shares[key] = max(0.0, (read.var() - within) * (len(read) - 1)) / (
                ranks.var() * (len(ranks) - 1)
            )
    return pd.Series(shares, dtype=float).sort_values(ascending=False, kind="stable")


def shared_by_the_best(results: Results, dataset: str) -> tuple[int, dict[str, str]]:
    """How many proposals make the best fifth, and the settings that all of those agree on."""
    tried = explored(results, dataset)
    best = tried.nlargest(len(tried) // 5, CHOSEN_ON, keep="all")
    if len(tried) < _ENOUGH_FOR_IMPORTANCE or len(best) < _FEWEST_BEST:
        return 0, {}
    agreed = (key for key in results.varying if best[key].nunique(dropna=False) == 1)
    return len(best), {
        key: best[key].iloc[0]
        for key in agreed
        if tried[key].nunique() > 1 and best[key].notna().all()
    }


def against_default(results: Results, dataset: str) -> list[str]:
    """The baseline shares the winner's other settings, so it cannot show what the search gained."""
    finalists, start = results.finished(dataset), starting_point(results.study, results.spec)
    read = (results.trials[key].settings.items() for key in finalists["trial"])
    is_start = [all(value in (None, start.get(key)) for key, value in own) for own in read]
    if is_start[0] or not any(is_start):
        return []
    other = finalists[is_start].iloc[0]
    lead = finalists["f1"].iloc[0] - other["f1"]
    margin = lead_margin(results.rows_of(dataset), finalists["trial"], other["trial"])
    reach = "" if margin is None else f" ± {100 * margin:.1f}"
    which = "default" if start == vars(results.study.settings()) else "starting"
    return [
        f"The {which} configuration scores {other['f1']:.3f}, so the search gained "
        f"{100 * lead:+.1f}{reach} points of test F1."
    ]


def findings(results: Results, dataset: str) -> list[str]:
    tried, confirmed = len(explored(results, dataset)), len(results.finished(dataset))
    lines = [f"The search tried {tried} configurations; {confirmed} ran the final on fresh seeds."]
    best, shared = shared_by_the_best(results, dataset)
    if shared:
        agreed = ", ".join(f"{key}={value}" for key, value in shared.items())
        lines.append(f"All of the {best} best have {agreed}.")
    shares = importance(results, dataset)
    if len(shares := shares[shares >= 0.05]):
        most = ", ".join(f"{key} ({share:.0%})" for key, share in shares.head(3).items())
        lines.append(f"What mattered most, by the share of the ranking that it explains: {most}.")
    return lines
