"""How well a model names the class of an attack."""

from typing import Any

import numpy as np
import pandas as pd

from ids.flows.table import BENIGN, Labels


def with_benign(named: pd.Categorical, flagged: np.ndarray) -> pd.Categorical:
    """The named class of each flagged flow, and `benign` for the others."""
    codes = np.where(flagged, named.codes.astype(np.int32) + 1, 0)
    return pd.Categorical.from_codes(codes, pd.Index([BENIGN, *named.categories]))


def by_class(labels: Labels, flagged: np.ndarray, named: pd.Categorical) -> dict[str, Any]:
    """The confusion matrix, by true and then by named class, and the F1 of each true class."""
    known = labels.known
    flows = pd.DataFrame(
        {"true": labels.classes[known], "said": with_benign(named, flagged)[known]}
    )
    confusion: dict[str, dict[str, int]] = {}
    for (true, said), count in flows.groupby(["true", "said"], observed=True).size().items():
        confusion.setdefault(str(true), {})[said] = int(count)

    def f1(name: str) -> float:
        said = sum(row.get(name, 0) for row in confusion.values())
        return 2 * confusion[name].get(name, 0) / (sum(confusion[name].values()) + said)

    return {"confusion": confusion, "f1_by_class": {name: f1(name) for name in confusion}}
