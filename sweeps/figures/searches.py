"""A search's course, the importance of its settings, and the Pareto front of replay."""

from typing import TYPE_CHECKING, Any

from sweeps.analysis.searches import explored, importance, pareto_front
from sweeps.figures.canvas import COLOURS, panels, series_style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sweeps.results import Results


def of_search(results: "Results") -> dict[str, "Figure"]:
    figure, axes = panels(2 * len(results.datasets), 5, 3.4, columns=2)
    for dataset, course, shares in zip(results.datasets, axes[::2], axes[1::2], strict=True):
        _course(course, results, dataset)
        ranked = importance(results, dataset)[::-1]
        shares.barh(list(ranked.index), 100 * ranked.to_numpy(), color=COLOURS[0])
        shares.set(title="Importance of each setting", xlabel="share of the variation, %")
    return {"search": figure}


def _course(ax: Any, results: "Results", dataset: str) -> None:
    scores = explored(results, dataset)["val_f1"]
    ax.plot(scores.index + 1, scores, ".", color="grey", label="a proposal, at one seed")
    ax.step(scores.index + 1, scores.cummax(), where="post", color=COLOURS[0], label="best so far")
    for confirmed in results.finished(dataset)["val_f1"][:1]:
        ax.axhline(confirmed, color=COLOURS[1], ls="--", label="the winner, on fresh seeds")
    ax.set(title=results.title(dataset), xlabel="proposal", ylabel="validation F1")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def of_replay_search(results: "Results") -> dict[str, "Figure"]:
    (dataset,) = results.datasets
    finalists, front = results.finished(dataset), pareto_front(results, dataset)
    if finalists.empty:
        return of_search(results)
    figure, (ax,) = panels(1, 7.5, 4)
    ax.plot(
        finalists["buffer"], finalists["val_f1"], ".", color="grey", label="finalists, validation"
    )
    for index, (column, part) in enumerate({"val_f1": "validation", "f1": "test"}.items()):
        label = f"Pareto front, {part}"
        ax.step(front["buffer"], front[column], where="post", label=label, **series_style(index))
    ax.set(title=results.title(dataset), xlabel="buffer, flows", ylabel="F1, mean of the tasks")
    sizes = sorted(set(finalists["buffer"]))
    ax.set_xscale("symlog", linthresh=10)
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return {"pareto": figure} | of_search(results)
