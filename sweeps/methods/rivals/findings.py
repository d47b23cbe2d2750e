"""Which labels the winner used, and whether the graph helped."""

import pandas as pd

from sweeps.analysis.results import Results
from sweeps.analysis.summary import by_seed, paired_margins

_NEGLIGIBLE = 0.01


def findings(results: Results, dataset: str) -> list[str]:
    candidates = results.finished(dataset)
    details = [results.details(results.trials[key])[0] for key in candidates["trial"]]
    uses_graph = pd.Series([own["uses_graph"] for own in details], candidates.index)
    reads = "the graph of hosts" if uses_graph.iloc[0] else "each flow alone"
    return [
        *_on_the_graph(results, dataset, candidates[uses_graph], candidates[~uses_graph]),
        f"The winner reads {reads}, and trains on these labels: {details[0]['labels_used']}.",
    ]


def _on_the_graph(
    results: Results, dataset: str, with_graph: pd.DataFrame, without: pd.DataFrame
) -> list[str]:
    """The best of each side was chosen on validation flows, so test flows can judge the two."""
    if with_graph.empty or without.empty:
        return []
    first, second = with_graph.iloc[0], without.iloc[0]
    f1 = by_seed(results.rows_of(dataset), "expected_f1")
    leads = f1.loc[[first["trial"]]] - f1.loc[second["trial"]]
    lead, margin = leads.iloc[0].mean(), paired_margins(leads, 1).iloc[0]
    if lead + margin < 0:
        answer = "The graph did not help"
    elif lead + margin < _NEGLIGIBLE:
        answer = f"The graph did not help, or by less than {100 * _NEGLIGIBLE:g} point"
    elif lead - margin > 0:
        answer = "The graph helped"
    else:
        answer = "This sweep cannot tell whether the graph helped"
    reach = "" if pd.isna(margin) else f" ± {100 * margin:.1f}"
    return [
        f"{answer}. Expected F1 is {first['expected_f1']:.3f} with it ({first['name']}) and "
        f"{second['expected_f1']:.3f} without ({second['name']}): {100 * lead:+z.1f}{reach} points."
    ]
