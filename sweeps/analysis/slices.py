"""The candidates that one panel of a figure shows: those that agree on all other settings."""

from collections.abc import Collection
from itertools import islice

import pandas as pd

from sweeps.analysis.results import Results

MOST_SLICES = 12  # panels that one figure can show; summary.csv has the rest


def slices(results: Results, shown: Collection[str]) -> list[tuple[str, pd.DataFrame]]:
    """Finished candidates by dataset and by each swept setting that is not among `shown`.

    A candidate that does not read a setting is in the slice of each of its values.
    """
    others = [key for key in results.varying if key not in shown]
    parts = []
    for dataset in results.datasets:
        rows = results.finished(dataset)  # in the summary's order, so the winner's slice is first
        distinct = rows[["dataset", *others]].drop_duplicates().to_dict("records")
        held = [{key: row[key] for key in others if pd.notna(row[key])} for row in distinct]
        fullest = (own for own in held if not any(own.items() < other.items() for other in held))
        for values in islice(fullest, max(1, MOST_SLICES // len(results.datasets))):
            part = rows
            for key, value in values.items():
                part = part[part[key].isna() | (part[key] == value)]
            title = [results.title(dataset), *(f"{key}={value}" for key, value in values.items())]
            parts.append((", ".join(title), part))
    return parts
