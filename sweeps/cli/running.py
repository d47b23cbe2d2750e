"""The commands that run sweeps."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.cli.common import SOME_TRIAL_FAILED, Out, Plugins, Set, TrackingUri

if TYPE_CHECKING:
    from sweeps.analysis.results import Results


def demo(out: Out = None) -> None:
    """Run short sweeps on built-in simulated traffic."""
    from sweeps.cli.demo import run_demo

    _show(run_demo(out))


def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|SPEC.yaml",
            help="best, compare, augmentations, rates, search, buffer, alpha or replay-search; "
            "or a spec file.",
        ),
    ],
    data: Annotated[
        list[str] | None, typer.Argument(help="Datasets or, for replay, tasks in order.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="paper", help="Follow the published protocol, leaks included."),
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Labelled flows to report the winner on; repeatable."),
    ] = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Or s3://…; default: a folder in runs/.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="A running Ray cluster.")
    ] = None,
    tracking_uri: TrackingUri = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the trials, their time and their memory.")
    ] = False,
) -> None:
    """Run a sweep. The same command again resumes it."""
    from sweeps.spec.options import parse_assignments
    from sweeps.spec.spec import Spec

    spec = Spec.asked(
        study, data or [], preset, parse_assignments(settings or []), plugins or [], test or []
    )
    if dry_run:
        from sweeps.cli.dry_run import describe

        typer.echo("\n".join(describe(spec, out, address)))
        return
    from sweeps.sweep import run_sweep

    _show([run_sweep(spec, out, address, tracking_uri)])


def _show(sweeps: Iterable["Results"]) -> None:
    from sweeps.api import show_results

    failed = False
    for results in sweeps:
        show_results(results)
        failed |= not results.failures.empty
    raise typer.Exit(SOME_TRIAL_FAILED if failed else 0)
