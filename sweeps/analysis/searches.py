"""What a search found out: which settings mattered, and what each buffer size can buy."""

import warnings
from typing import TYPE_CHECKING

import pandas as pd

from sweeps.analysis.summary import lead_margin
from sweeps.search import RACING_SEEDS, starting_point

if TYPE_CHECKING:
    from sweeps.results import Results

_ENOUGH_FOR_IMPORTANCE = 10


def explored(results: "Results", dataset: str) -> pd.DataFrame:
    """The searched settings and validation F1 of each proposal at its first seed, in order."""
    first = {key: results.journal.get(key, RACING_SEEDS[0]) for key in results.trials}
    rows = [
        {key: str(trial.settings[key]) for key in results.varying}
        | {"val_f1": record.metrics["val_f1"]}
        for trial in results.trials.values()
        if trial.dataset == dataset and (record := first[trial.key]) and not record.failure
    ]
    return pd.DataFrame(rows, columns=[*results.varying, "val_f1"])


def importance(results: "Results", dataset: str) -> pd.Series:
    """Each setting's share of the variation in validation F1 (fANOVA), largest first."""
    import optuna

    tried = explored(results, dataset)
    settings = [key for key in results.varying if tried[key].nunique() > 1]
    if len(tried) < _ENOUGH_FOR_IMPORTANCE or not settings or tried["val_f1"].nunique() == 1:
        return pd.Series(dtype=float)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    choices: dict[str, optuna.distributions.BaseDistribution] = {
        k: optuna.distributions.CategoricalDistribution(sorted(set(tried[k]))) for k in settings
    }
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.trial.create_trial(
            params=row[settings].to_dict(), distributions=choices, value=row["val_f1"]
        )
        for _, row in tried.iterrows()
    )
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=16, seed=0)
        return pd.Series(optuna.importance.get_param_importances(study, evaluator=evaluator))


def pareto_front(results: "Results", dataset: str) -> pd.DataFrame:
    """The finalists that no other beats on validation with a buffer as small, smallest first."""
    finalists = results.finished(dataset).sort_values("buffer", kind="stable")
    return finalists[
        finalists["val_f1"] > finalists["val_f1"].cummax().shift(fill_value=-1) + 1e-12
    ]


def describe_front(results: "Results", dataset: str) -> str:
    points = (f"{p.buffer:,} flows {p.f1:.3f}" for p in pareto_front(results, dataset).itertuples())
    return f"The Pareto front, chosen on validation, with test F1: {'; '.join(points)}."


def against_default(results: "Results", dataset: str) -> list[str]:
    """The baseline shares the winner's other settings, so it cannot show what the search gained."""
    finalists, start = results.finished(dataset), starting_point(results.study, results.spec)
    is_start = [results.trials[key].settings == start.described() for key in finalists["trial"]]
    if is_start[0] or not any(is_start):
        return []
    other = finalists[is_start].iloc[0]
    lead = finalists["f1"].iloc[0] - other["f1"]
    margin = lead_margin(results.rows_of(dataset), finalists["trial"], other["trial"])
    reach = "" if margin is None else f" ± {100 * margin:.1f}"
    which = "default" if start == type(start)() else "starting"
    return [
        f"The {which} configuration scores {other['f1']:.3f}, so the search gained "
        f"{100 * lead:+.1f}{reach} points of test F1."
    ]


def findings(results: "Results", dataset: str) -> list[str]:
    tried, confirmed = len(explored(results, dataset)), len(results.finished(dataset))
    lines = [f"The search tried {tried} configurations; {confirmed} ran the final on fresh seeds."]
    if len(shares := importance(results, dataset)):
        most = ", ".join(f"{key} ({share:.0%})" for key, share in shares.head(3).items())
        lines.append(f"What mattered most among those tried: {most}.")
    return lines
