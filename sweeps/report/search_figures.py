"""A search's course, and the importance of its settings."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

from ids.results import CHOSEN_ON
from sweeps.analysis.searches import explored, importance
from sweeps.report.canvas import COLOURS, PANEL_INCHES, TITLE_LETTERS, legend_below, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from sweeps.analysis.results import Results


def of_search(results: Results) -> dict[str, "Figure"]:
    figure, axes = panels(2 * len(results.datasets), PANEL_INCHES, 3.8, columns=2)
    for dataset, course, shares in zip(results.datasets, axes[::2], axes[1::2], strict=True):
        _course(course, results, dataset)
        ranked = importance(results, dataset)[::-1]
        if ranked.empty:
            shares.set_axis_off()
            shares.text(0.5, 0.5, "Too few proposals to tell\nwhich settings matter.", ha="center")
            continue
        shares.barh(list(ranked.index), 100 * ranked.to_numpy(), color=COLOURS[0])
        shares.set(
            title="Importance of each setting", xlabel="share of the ranking that it explains, %"
        )
    return {"search": figure}


def _course(ax: Any, results: Results, dataset: str) -> None:
    scores = explored(results, dataset)[CHOSEN_ON]
    ax.plot(scores.index + 1, scores, ".", color="grey", label="a proposal, at one seed")
    ax.step(scores.index + 1, scores.cummax(), where="post", color=COLOURS[0], label="best so far")
    for confirmed in results.finished(dataset)[CHOSEN_ON][:1]:
        ax.axhline(confirmed, color=COLOURS[1], ls="--", label="the winner, on fresh seeds")
    ax.set(
        title=fill(results.title(dataset), TITLE_LETTERS),
        xlabel="proposal",
        ylabel="validation score",
    )
    legend_below(ax)
