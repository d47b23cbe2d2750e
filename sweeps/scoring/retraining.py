"""`sweeps fit` and `update`: what they write, and what they say."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ids.errors import InputError
from ids.flows.table import FlowTable
from ids.models import Model
from ids.storage import local_folder, refuse_non_model
from ids.updating.harm import WorseModel
from ids.urls import clean_url
from sweeps.console import reading_progress
from sweeps.data.reading import reading_settings
from sweeps.report.printing import print_lines, print_table
from sweeps.scoring.loading import open_model
from sweeps.scoring.outputs import refuse_unwritable
from sweeps.scoring.summary import title
from sweeps.store.folder import refuse_a_sweeps_own
from sweeps.store.locations import lasting, refuse_among_flows


def fit(
    folder: str,
    data: str,
    out: str,
    alert_rate: float,
    settings: Sequence[str],
    modules: Sequence[Path],
) -> None:
    new = _new_folder(out, folder, data)
    model, table = _open(folder, data, settings, modules)
    fitted = model.fit(table, alert_rate)
    fitted.save(new)
    found, flagged = fitted.origin["fit"], fitted.origin["fit"]["flagged"]
    unread = ", whose labels were not read" if table.labels else ""
    kept = (
        f"Only the settings are carried over; labels of {found['configuration_from']} chose them."
    )
    if changed := ", ".join(f"{key}={value}" for key, value in found["changed"].items()):
        kept += f" Those that need labels became: {changed}."
    rate = f"The threshold flags {flagged:.2%} of these flows (asked: {alert_rate:.2%})."
    if abs(flagged - alert_rate) > alert_rate / 4:
        rate += " Flows with equal scores are flagged together."
    given_up = _alerts_given_up(model, table, flagged)
    print_lines(
        f"Trained afresh on {title(table)}{unread}.", kept, rate, *given_up, f"Model: {new}"
    )


def update(
    folder: str,
    data: str,
    out: str,
    max_loss: float,
    settings: Sequence[str],
    modules: Sequence[Path],
) -> None:
    new = _new_folder(out, folder, data)
    model, table = _open(folder, data, settings, modules)
    try:
        updated = model.update(table, max_loss)
    except WorseModel as worse:
        _print_scores(table, worse.report)
        raise InputError(
            f"{worse}, so nothing was saved. Check the labels; if they are right, sweep again on "
            "the old and the new flows, or accept the loss with --max-loss POINTS"
        ) from worse
    updated.save(new)
    _print_scores(table, updated.origin["update"])
    print_lines(*_what_was_learned(updated.origin["update"]), f"Model: {new}")


def _print_scores(table: FlowTable, found: dict[str, Any]) -> None:
    tasks = pd.DataFrame([*found["old"], found["new"]])
    print_table(f"Macro F1 before and after learning {title(table)}", tasks)
    print_lines("")


def _what_was_learned(found: dict[str, Any]) -> Iterator[str]:
    if not found["old"]:
        yield "The model has no flows of its old tasks, so nothing shows what is kept of them."
    if found["trained"] and not found["gained"]:
        yield "No figure rose, so nothing shows that the new model is better than the old."
    if found["undone"]:
        yield f"Training on these labels {found['undone']}, so it was undone."
    if found["corrections"]:
        yield (
            f"Corrections added: {found['corrections']:,}. Each sets the verdict of flows like it "
            "between the same two hosts."
        )
    if found["exact_corrections"]:
        yield (
            f"Those that cannot safely reach beyond their own flow: {found['exact_corrections']:,}."
        )
    if found["contradicted"]:
        yield (
            "Labels that a later row overrules, since the model cannot tell the two flows apart: "
            f"{found['contradicted']:,}."
        )
    if found["trained"] and "buffer_flows" in found:
        yield f"The buffer now holds {found['buffer_flows']:,} rows."


def _alerts_given_up(old: Model, table: FlowTable, flagged: float) -> list[str]:
    """Without labels nobody can tell whether they were false alarms or attacks."""
    try:
        before = old.verdicts(table)[1].mean()
    except InputError:  # it cannot read another network's columns
        return []
    if before <= 2 * flagged:
        return []
    return [
        f"The old model flags {before:.1%} of them. If those are attacks, the new one misses most: "
        "keep the old one until you know, or label some of the flows and sweep again."
    ]


def _open(
    folder: str, data: str, settings: Sequence[str], modules: Sequence[Path]
) -> tuple[Model, FlowTable]:
    options, model = reading_settings(settings), open_model(folder, modules)
    with reading_progress(Path(clean_url(data)).name) as progress:
        return model, model.read(data, progress, **options)


def _new_folder(location: str, folder: str, data: str) -> Path:
    """Refuses, before the work and not after it, one that holds anything but another model."""
    out, model = lasting(local_folder(location)), local_folder(folder)
    own = model / "best" if (model / "best").is_dir() else model
    if out.resolve().is_relative_to(own.resolve()):
        raise InputError(f"{out} would overwrite the model that is read: choose another --out")
    refuse_a_sweeps_own("--out", out)
    refuse_among_flows("--out", out, [data])
    refuse_unwritable("--out", out)
    refuse_non_model(out)
    return out
