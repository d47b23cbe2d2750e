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
    from sweeps.inspection import show
    from sweeps.reading import read_with_settings

    show(read_with_settings(data, settings or []), as_json)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Rebuild a sweep's tables, figures and report, also while it runs."""
    from sweeps.folder import SweepFolder
    from sweeps.report import write_report
    from sweeps.results import Results
    from sweeps.terminal import show_results

    results = Results.read(SweepFolder(folder))
    write_report(results)
    show_results(results)


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000, tracking_uri: TrackingUri = None
) -> None:
    """Serve the MLflow UI on loopback."""
    from sweeps.ui import serve

    serve(tracking_uri, port)
