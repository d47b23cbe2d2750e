"""`sweeps score`: each DATA is read and scored as a graph of its own, one after another."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, redirect_stdout
from pathlib import Path
from typing import IO

from ids.errors import InputError
from ids.flows.options import ReadOptions
from ids.flows.read import read_flows
from ids.flows.table import FlowTable
from ids.models import Model
from ids.urls import clean_url
from sweeps.console import reading_progress
from sweeps.data.reading import reading_settings
from sweeps.scoring.alerts import Alerts
from sweeps.scoring.drift import drift_row
from sweeps.scoring.loading import open_model
from sweeps.scoring.outputs import STANDARD, Output, is_stream, refuse_clashes
from sweeps.scoring.schemas import ALERTS, DRIFT, SCORES, SCORES_AND_CLASSES, score_rows
from sweeps.scoring.summary import Summary

_FLOWS_AT_ONCE = 1 << 20


def score(
    folder: str,
    data: Sequence[str],
    out: str | None = None,
    alerts: str | None = None,
    settings: Sequence[str] = (),
    modules: Sequence[Path] = (),
    drift: str | None = None,
) -> None:
    if data.count(STANDARD) > 1:
        raise InputError("standard input can be read only once: give `-` once")
    options = reading_settings(settings)
    scores_to = None if out is None else Output.checked("--out", out, "csv")
    alerts_to = None if alerts is None else Output.checked("--alerts", alerts, "jsonl")
    drift_to = None if drift is None else Output.checked("--drift", drift, "jsonl")
    outputs = [output for output in (scores_to, alerts_to, drift_to) if output]
    refuse_clashes(outputs, data)
    piped = any(output.place == STANDARD for output in outputs)
    with redirect_stdout(sys.stderr) if piped else nullcontext():  # a plug-in may print too
        model = open_model(folder, modules)
        summary, found = Summary(model), Alerts(model.trained)
        schema = SCORES_AND_CLASSES if model.trained.config.names_classes else SCORES
        with ExitStack() as stack:
            write = stack.enter_context(scores_to.writer(schema)) if scores_to else None
            write_drift = stack.enter_context(drift_to.writer(DRIFT)) if drift_to else None
            for each in data:
                table = _read(model, each, options, identifiers=bool(scores_to or alerts_to))
                scores, flagged = model.verdicts(table)
                changes = model.trained.drift(table, flagged)
                summary.add(table, scores, flagged, changes)
                if write_drift:
                    write_drift(drift_row(table, clean_url(each), changes, flagged))
                if write:
                    classes = model.trained.classes(table, flagged)
                    for start in range(0, len(table), _FLOWS_AT_ONCE):
                        flows = slice(start, start + _FLOWS_AT_ONCE)
                        write(score_rows(table, scores, flagged, flows, classes))
                if alerts_to:
                    found.add(table, scores, flagged)
                del table  # before the next is read
            grouped = found.table()
            if alerts_to:
                stack.enter_context(alerts_to.writer(ALERTS))(grouped)
        summary.finish(scores_to, alerts_to, grouped)


def _read(model: Model, data: str, options: dict[str, str], identifiers: bool) -> FlowTable:
    with ExitStack() as stack:
        source: str | IO[bytes] = data
        if data == STANDARD:
            source = sys.stdin.buffer
        elif is_stream(data):
            source = stack.enter_context(Path(data).open("rb"))
        return read_flows(
            source,
            ReadOptions(**options),
            progress=stack.enter_context(reading_progress(Path(clean_url(data)).name)),
            learnt=model.learnt(replaced=options),
            identifiers=identifiers,
            allow_empty=True,
        )
