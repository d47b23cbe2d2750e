"""Which labels the winner used, and whether the graph helped."""

from typing import Any

import pandas as pd

from sweeps.analysis.results import Results
from sweeps.analysis.summary import by_seed, paired_margins

_NEGLIGIBLE = 0.01


def on_the_winner(results: Results, dataset: str) -> str:
    winner = _details(results, results.finished(dataset)["trial"].iloc[0])
    reads = "the graph of hosts" if winner["uses_graph"] else "each flow alone"
    return f"The winner reads {reads}, and trains on these labels: {winner['labels_used']}."


def _details(results: Results, trial: str) -> dict[str, Any]:
    return results.details(results.trials[trial])[0]


def on_the_graph(results: Results, dataset: str) -> list[str]:
    """The best of each side was chosen on validation flows, so test flows can judge the two."""
    candidates = results.finished(dataset)
    uses_graph = candidates["trial"].map(lambda trial: _details(results, trial)["uses_graph"])
    with_graph, without = candidates[uses_graph], candidates[~uses_graph]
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
        f"{answer}. The best detector expects F1 {first['expected_f1']:.3f} with it "
        f"({first['method']}) and {second['expected_f1']:.3f} without ({second['method']}): "
        f"{100 * lead:+z.1f}{reach} points."
    ]
