"""What a search found out: which settings mattered, and what it gained."""

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.analysis.shortlist import default_of
from sweeps.analysis.summary import lead_margin
from sweeps.planning.search import RACING_SEEDS
from sweeps.spec.resolve import starting_point

ABOUT = (
    "A search tries many configurations briefly, trains the best few again with fresh random "
    "seeds, and compares the winner with the default configuration."
)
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


def against_default(results: Results, dataset: str) -> str:
    """The answer of a search: whether it beat the configuration that it started from."""
    finalists, default = results.finished(dataset), default_of(results, dataset)
    unchanged = starting_point(results.study, results.spec) == vars(results.study.settings())
    other = f"the {'default' if unchanged else 'starting'} configuration"
    if default is None:
        return f"The search cannot be compared with {other}, which is not among its finalists."
    if not results.study.baseline:  # it compares methods
        other += f" ({results.trials[default].settings['method']})"
    if default == finalists["trial"].iloc[0]:
        return f"The search found nothing better than {other}."
    metric = results.compared_on
    own, theirs = finalists[metric].iloc[0], finalists.set_index("trial")[metric][default]
    margin = lead_margin(results.rows_of(dataset), finalists["trial"], default, metric)
    judged = "cannot be told from"
    if margin is not None and abs(own - theirs) > margin:
        judged = "beats" if own > theirs else "does worse than"
    reach = "" if margin is None else f" ± {100 * margin:.1f}"
    return (
        f"The winner {judged} {other}: {'test' if metric == 'f1' else 'expected'} F1 {own:.3f} "
        f"against {theirs:.3f}, or {100 * (own - theirs):+z.1f}{reach} points."
    )


def findings(results: Results, dataset: str) -> list[str]:
    tried, confirmed = len(explored(results, dataset)), len(results.finished(dataset))
    lines = [
        f"The search tried {tried} configurations, and gave {confirmed} finalists fresh seeds."
    ]
    if confirmed > tried:
        lines[0] += " The default and the baselines count as finalists too."
    best, shared = shared_by_the_best(results, dataset)
    if shared:
        agreed = ", ".join(f"{key}={value}" for key, value in shared.items())
        lines.append(f"All of the {best} best have {agreed}.")
    shares = importance(results, dataset)
    if len(shares := shares[shares >= 0.05]):
        most = ", ".join(f"{key} ({share:.0%})" for key, share in shares.head(3).items())
        lines.append(
            f"What mattered most, by how much of the ranking each setting explains: {most}."
        )
    return lines
