"""The `sweeps` command. Each command imports what it needs late, so that help is instant."""

import sys

import typer

from ids.errors import InputError
from sweeps.cli import models, running, viewing
from sweeps.cli.common import BAD_INPUT, SOME_TRIAL_FAILED
from sweeps.garbage import collect_rarely

app = typer.Typer(
    help="Hyperparameter sweeps for graph-neural-network intrusion detection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    *(running.demo, running.run, viewing.inspect, viewing.report, viewing.ui),
    *(models.score, models.fit, models.update),
):
    app.command()(command)


def main() -> None:
    collect_rarely()
    try:
        app(prog_name="sweeps")
    except (InputError, OSError) as error:
        from sweeps.console import say

        say(f"error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else SOME_TRIAL_FAILED)
