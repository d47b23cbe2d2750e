"""The `sweeps` command. Each command imports what it needs late, so that help is instant."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ids.errors import InputError

if TYPE_CHECKING:
    from sweeps.results import Results

SOME_TRIAL_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Hyperparameter sweeps for graph-neural-network intrusion detection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[str, typer.Argument(help="A flow file, or a folder or quoted glob of parts.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting; in a sweep, KEY=a,b,c is an axis."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder in runs/.")]
TrackingUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="Default: $MLFLOW_TRACKING_URI, or else runs/mlflow.db."),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A module that registers parts of your own."),
]


@app.command()
def demo(out: Out = None) -> None:
    """Run short sweeps on built-in simulated traffic."""
    from sweeps.demo import run_demo

    _show(run_demo(out))


@app.command()
def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|SPEC.yaml",
            help="augmentations, rates, search, buffer, alpha or replay-search; or a spec file.",
        ),
    ],
    data: Annotated[
        list[str] | None, typer.Argument(help="Datasets or, for replay, tasks in order.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="paper", help="Follow the published protocol, leaks included."),
    ] = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Out = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="A running Ray cluster.")
    ] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Run a sweep. The same command again resumes it."""
    from sweeps.options import parse_assignments
    from sweeps.spec import Spec

    is_file = study.lower().endswith((".yaml", ".yml"))
    base = Spec.read(Path(study)) if is_file else Spec(study=study)
    spec = Spec.of(
        {
            "study": base.study,
            "data": data or base.data,
            "preset": preset or base.preset,
            "set": base.set | parse_assignments(settings or []),
            "plugins": [*base.plugins, *(plugins or [])],
        }
    )
    from sweeps.sweep import run_sweep

    _show([run_sweep(spec, out, address, tracking_uri)])


@app.command()
def inspect(
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    settings: Set = None,
) -> None:
    """Show what is read from DATA, and how."""
    from sweeps.inspection import show
    from sweeps.reading import read_with_settings

    show(read_with_settings(data, settings or []), as_json)


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Rebuild a sweep's tables, figures and report, also while it runs."""
    from sweeps.folder import SweepFolder
    from sweeps.report import write_report
    from sweeps.results import Results
    from sweeps.terminal import show_results

    results = Results.read(SweepFolder(folder))
    write_report(results)
    show_results(results)


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000, tracking_uri: TrackingUri = None
) -> None:
    """Serve the MLflow UI on loopback."""
    from sweeps.ui import serve

    serve(tracking_uri, port)


def _show(sweeps: Iterable["Results"]) -> None:
    from sweeps.terminal import show_results

    failed = False
    for results in sweeps:
        show_results(results)
        failed |= not results.failures.empty
    raise typer.Exit(SOME_TRIAL_FAILED if failed else 0)


def main() -> None:
    try:
        app(prog_name="sweeps")
    except (InputError, OSError) as error:
        from sweeps.console import say

        say(f"error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else SOME_TRIAL_FAILED)
