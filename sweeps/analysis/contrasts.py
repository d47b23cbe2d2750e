"""Configurations side by side on every dataset, each against one reference: a paper's table."""

import pandas as pd

from sweeps.analysis.naming import varying_keys
from sweeps.analysis.results import Results
from sweeps.analysis.summary import by_seed, paired_margins
from sweeps.store.trials import Trial


def compared(results: Results, dataset: str) -> list[Trial]:
    """The finished candidates that a comparison or an ablation shows, in the grid's order."""
    study, finished = results.study, set(results.finished(dataset)["trial"])
    trials = [trial for key, trial in results.trials.items() if key in finished]
    if study.search:
        return []
    if study.baseline is None:
        return sorted(trials, key=lambda trial: trial.baseline != trial.key)
    varying, own = set(varying_keys(study, results.spec)), {*study.headline, *study.axes}
    own |= study.shorthands.keys()
    if not varying - own:
        return []
    if varying & own:  # the study's own axes are held at its baseline
        return [t for t in trials if t.baseline == t.key or t.settings["method"] != study.method]
    only_baselines = {t.baseline for t in trials if t.baseline != t.key} - {
        t.baseline for t in trials if t.settings["method"] != study.method
    }
    return [trial for trial in trials if trial.key not in only_baselines]


def contrasts(results: Results, metric: str) -> tuple[pd.DataFrame, str]:
    """A row for each configuration on each dataset, and the name of the reference.

    `low` and `high` bound the difference from the reference, for all of a dataset's rows at once.
    """
    parts, reference = [], ""
    if results.study.baseline is None:  # even if it has failed, no other takes its place
        reference = results.name_of(next((t.baseline for t in results.trials.values()), None))
    for dataset in results.datasets if metric in results.rows else ():
        scores = by_seed(results.rows_of(dataset), metric)
        if not (trials := [t for t in compared(results, dataset) if t.key in scores.index]):
            continue
        scores = scores.loc[[t.key for t in trials]].set_axis(
            [results.name_of(t.key) for t in trials]
        )
        reference = reference or scores.index[0]
        differences = scores - scores.reindex([reference]).iloc[0]
        mean, reach = differences.mean(axis=1), paired_margins(differences, len(scores) - 1)
        columns = {
            "dataset": dataset,
            "labels": [results.details(trial)[0].get("labels_used", "") for trial in trials],
            **{"mean": scores.mean(axis=1), "sd": scores.std(axis=1)},
            **{
                "difference": mean,
                "low": (mean - reach).clip(-1),
                "high": (mean + reach).clip(upper=1),
            },
        }
        parts.append(pd.DataFrame(columns).rename_axis("name").reset_index())
    return (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()), reference
