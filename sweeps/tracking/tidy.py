"""A sweep's results as a table that can be joined with other sweeps', and the means of such."""

import pandas as pd

from ids.errors import unknown
from ids.results import CHOSEN_ON
from sweeps.analysis.results import Results
from sweeps.spec.options import setting_keys
from sweeps.spec.study import STUDIES

_ABOUT = (
    *("sweep", "study", "dataset", "name", "trial"),
    *("seed", "status", "reason", "role", "device", "seconds"),
)


def tidy(results: Results) -> pd.DataFrame:
    """Its `attrs`, which Parquet keeps, name the settings and give each dataset's digest."""
    about = {"sweep": results.folder.name, "study": results.study.name}
    rows = results.rows.assign(**about)[[*about, *results.rows.columns]]
    rows = rows.astype(dict.fromkeys(rows.columns[rows.dtypes == "object"], "str"))
    rows.attrs = {"settings": results.setting_keys, "digests": results.folder.recorded().datasets}
    return rows


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    table.attrs = {}
    return table


def means(parts: list[pd.DataFrame], by: list[str]) -> pd.DataFrame:
    """A row for each configuration on each dataset, as nothing else may be averaged.

    The columns `by` lead, and split a row further if they vary within it, as `sweep` may.
    """
    table = joined(parts)
    if missing := [key for key in by if key not in table]:
        raise unknown("column", missing[0], table.columns)
    table["dataset"] = _distinct_names(parts)
    settings = list(dict.fromkeys(key for part in parts for key in _settings(part)))
    metrics = [key for key in table.select_dtypes("number") if key not in (*_ABOUT, *settings, *by)]

    # Two sweeps may hold the same result, which counts once; a search's trial runs do not count.
    counted = table[table["status"] == "ok"]
    keys = list(dict.fromkeys(["dataset", "role", *by, "trial"]))
    once = counted.drop_duplicates(list({*keys, "seed"})).groupby(keys, dropna=False, sort=False)
    differing = [key for key in settings if counted[key].nunique() > 1]
    summed_up = {key: "first" for key in ("name", *differing) if key not in keys}
    found = once.agg(summed_up | dict.fromkeys(metrics, "mean")).assign(results=once.size())
    if "sweep" not in by:
        sweeps = counted.groupby(keys, dropna=False, sort=False)["sweep"]
        found["sweep"] = sweeps.agg(lambda names: ", ".join(names.unique()))
    found = found.reset_index()[[*(key for key in keys if key != "trial"), *found.columns, "trial"]]
    score = CHOSEN_ON if CHOSEN_ON in found else "val_f1"  # on which format 1 chose
    order = {"dataset": True, "role": True, score: False}
    return found.sort_values(list(order), ascending=list(order.values()), ignore_index=True)


def _settings(part: pd.DataFrame) -> list[str]:
    if "settings" in part.attrs:
        return part.attrs["settings"]
    declared = setting_keys(*(STUDIES[study].settings for study in part["study"].unique()))
    return [key for key in declared if key in part]  # release 0.1 sent no attrs


def _distinct_names(parts: list[pd.DataFrame]) -> pd.Series:
    """The datasets' names, with a digest or a sweep where different data have the same one."""

    def marks(part: pd.DataFrame) -> pd.Series:
        digests = part.attrs.get("digests")
        return part["dataset"].map(lambda name: digests[name][:6]) if digests else part["sweep"]

    names = pd.concat([part["dataset"] for part in parts], ignore_index=True).astype("str")
    content = pd.concat(map(marks, parts), ignore_index=True).astype("str")
    alone = content.groupby(names).transform("nunique") == 1
    return names.where(alone, names + " (" + content + ")")
