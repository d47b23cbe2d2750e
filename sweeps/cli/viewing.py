"""The commands that show data and results."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.common import Data, Set, TrackingUri


def inspect(
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    settings: Set = None,
) -> None:
    """Show what is read from DATA, and how."""
    from sweeps.cli.inspection import show
    from sweeps.data.reading import read_with_settings

    show(read_with_settings(data, settings or []), as_json)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Rebuild a sweep's tables, figures and report, also while it runs."""
    from sweeps.analysis.results import Results
    from sweeps.methods import report_of
    from sweeps.report.terminal import show
    from sweeps.report.writing import write_report
    from sweeps.store.folder import SweepFolder

    report = report_of(Results.read(SweepFolder.local(folder)))
    write_report(report)
    show(report)


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000, tracking_uri: TrackingUri = None
) -> None:
    """Serve the MLflow UI on loopback."""
    from sweeps.tracking.ui import serve

    serve(tracking_uri, port)
