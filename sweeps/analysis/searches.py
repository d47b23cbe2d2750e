"""What a search found out: which settings mattered, and what each buffer size can buy."""

import warnings
from typing import TYPE_CHECKING

import pandas as pd

from sweeps.analysis.statistics import Noise
from sweeps.analysis.summary import by_seed
from sweeps.search import RACING_SEEDS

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
    finalists, defaults = results.finished(dataset), vars(results.study.method.config())
    searched = [
        key for key in results.varying if key not in results.spec.set or key in results.study.axes
    ]
    settings = (results.trials[key].settings for key in finalists["trial"])
    default = finalists[[all(own[key] == defaults[key] for key in searched) for own in settings]]
    if default.empty or default.index[0] == finalists.index[0]:
        return []
    f1 = by_seed(results.rows_of(dataset), "f1").loc[finalists["trial"]]
    lead, noise = finalists["f1"].iloc[0] - default["f1"].iloc[0], Noise.pooled([f1.to_numpy()])
    margin = f" ± {100 * noise.margin(len(f1) - 1):.1f}" if noise else ""
    return [
        f"The default configuration scores {default['f1'].iloc[0]:.3f}, so the search gained "
        f"{100 * lead:+.1f}{margin} points of test F1."
    ]


def findings(results: "Results", dataset: str) -> list[str]:
    tried, confirmed = len(explored(results, dataset)), len(results.finished(dataset))
    lines = [f"The search tried {tried} configurations; {confirmed} ran the final on fresh seeds."]
    if len(shares := importance(results, dataset)):
        most = ", ".join(f"{key} ({share:.0%})" for key, share in shares.head(3).items())
        lines.append(f"What mattered most among those tried: {most}.")
    return lines
