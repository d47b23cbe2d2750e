"""The paper's three bar charts, F1 and forgetting against buffer size, and old against new."""

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.analysis.slices import slices
from sweeps.methods.replay.findings import pareto_front
from sweeps.report.canvas import (
    COLOURS,
    PANEL_INCHES,
    TITLE_LETTERS,
    legend_below,
    panels,
    seeds_note,
    series_style,
)
from sweeps.report.search_figures import of_search

if TYPE_CHECKING:
    from matplotlib.figure import Figure

from sweeps.analysis.results import Results

# strategy: its name, line and marker
_BOUNDS = {"finetune": ("fine-tuning", ":", "x"), "joint": ("joint training", "--", "+")}


def _bounds(results: Results, candidate: pd.Series) -> dict[str, pd.Series]:
    return dict(results.controls_of(candidate["trial"]).iterrows())


def of_buffer(results: Results) -> dict[str, "Figure"]:
    return _against_size(results) | _stages(results)


def of_alpha(results: Results) -> dict[str, "Figure"]:
    return _old_against_new(results) | _stages(results)


def _against_size(results: Results) -> dict[str, "Figure"]:
    parts = slices(results, ("buffer", "sampler"))
    if not parts:
        return {}
    figure, axes = panels(2 * len(parts), PANEL_INCHES, 4.4, columns=2)
    samplers = [str(sampler) for sampler in results.spec.set["sampler"]]
    for left, right, (title, part) in zip(axes[::2], axes[1::2], parts, strict=True):
        bounds, part = _bounds(results, part.iloc[0]), part.dropna(subset="sampler")
        sizes = sorted(set(part["buffer"]))
        for ax, metric in ((left, "forgetting"), (right, "f1")):
            for sampler, line in part.sort_values("buffer").groupby("sampler"):
                # The baseline's sampler is run even if it was not asked for.
                style = series_style([*samplers, sampler].index(sampler))
                ax.plot(line["buffer"], line[metric], label=sampler, **style)
            for strategy, bound in bounds.items():
                name, dashes, _ = _BOUNDS[strategy]
                ax.axhline(bound[metric], color="black", ls=dashes, lw=1, label=name)
            ax.set(xscale="log", xlabel="buffer, flows")
            ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
            ax.minorticks_off()
            if ax.lines:
                legend_below(ax, ncols=2)
        left.set(title=fill(title, TITLE_LETTERS), ylabel="forgetting, points of test macro F1")
        right.set(ylabel="final test macro F1, mean of tasks")
    seeds_note(figure, results.seeds)
    return {"buffer": figure}


def _old_against_new(results: Results) -> dict[str, "Figure"]:
    parts = slices(results, ("alpha",))
    if not parts:
        return {}
    figure, axes = panels(len(parts), PANEL_INCHES, 5, columns=2)
    *old, new = (column for column in results.summary if column.startswith("f1_task_"))
    policies = [str(policy) for policy in results.spec.set["alpha"]]
    baselines = {trial.baseline for trial in results.trials.values()}
    for ax, (title, part) in zip(axes, parts, strict=True):
        for _, row in part.dropna(subset="alpha").iterrows():
            style = series_style([*policies, row["alpha"]].index(row["alpha"]))
            # Hollow, because policies often agree: with two tasks, `per-task` is `balanced`.
            label = row["alpha"] + (" (baseline)" if row["trial"] in baselines else "")
            ax.plot(row[new], row[old].mean(), label=label, ls="", ms=9, mfc="none", **style)
        for strategy, bound in _bounds(results, part.iloc[0]).items():
            name, _, marker = _BOUNDS[strategy]
            ax.plot(bound[new], bound[old].mean(), marker, label=name, color="dimgrey", ms=11)
        ax.set(
            title=fill(title, TITLE_LETTERS),
            xlabel="test macro F1 on the last task",
            ylabel="test macro F1 on the earlier tasks",
        )
        ax.ticklabel_format(useOffset=False)
        legend_below(ax, title="α", ncols=3)
    seeds_note(figure, results.seeds)
    return {"alpha": figure}


def _stages(results: Results) -> dict[str, "Figure"]:
    (dataset,) = results.datasets
    candidates = results.finished(dataset)
    if candidates.empty or "finetune" not in (bounds := _bounds(results, candidates.iloc[0])):
        return {}
    winner = candidates.iloc[0]
    stages = (
        ("after the first task", winner, 0),
        ("fine-tuned", bounds["finetune"], -1),
        (f"with replay: {winner['name']}", winner, -1),
    )
    tasks = results.details(results.trials[winner["trial"]])[0]["tasks"]
    figure, axes = panels(3, max(3, 1.2 * len(tasks)), 4.2)
    places = np.arange(len(tasks))
    for ax, (title, row, step) in zip(axes, stages, strict=True):
        seeds = results.details(results.trials[row["trial"]])
        for side, (metric, name) in enumerate((("f1", "macro F1"), ("accuracy", "accuracy"))):
            means = np.mean([details[f"{metric}_matrix"][step] for details in seeds], axis=0)
            bars = ax.bar(places + 0.4 * side - 0.2, means, 0.38, color=COLOURS[side], label=name)
            ax.bar_label(bars, fmt="%.3f", size=8)
        ax.set(title=fill(title, 30), ylim=(0, 1.08))
        ax.set_xticks(places, [fill(task, 16) for task in tasks])
    axes[0].set_ylabel("on test flows")
    legend_below(axes[0], ncols=2)
    figure.suptitle(fill(results.title(dataset), 2 * TITLE_LETTERS))
    seeds_note(figure, results.seeds)
    return {"stages": figure}


def of_replay_search(results: Results) -> dict[str, "Figure"]:
    (dataset,) = results.datasets
    finalists, front = results.finished(dataset), pareto_front(results, dataset)
    if finalists.empty:
        return of_search(results)
    figure, (ax,) = panels(1, PANEL_INCHES, 4.4)
    ax.plot(
        finalists["buffer"], finalists[CHOSEN_ON], ".", color="grey", label="finalists, validation"
    )
    for index, (column, part) in enumerate({CHOSEN_ON: "validation", "f1": "test"}.items()):
        label = f"Pareto front, {part}"
        ax.step(front["buffer"], front[column], where="post", label=label, **series_style(index))
    ax.set(
        title=fill(results.title(dataset), TITLE_LETTERS),
        xlabel="buffer, flows",
        ylabel="F1, mean of the tasks",
    )
    sizes = sorted(set(finalists["buffer"]))
    ax.set_xscale("symlog", linthresh=10)
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    legend_below(ax)
    return {"pareto": figure} | of_search(results)
