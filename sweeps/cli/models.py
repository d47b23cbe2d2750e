"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.common import Data, Plugins, Set

ModelFolder = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A sweep's best/, or what `fit` or `update` wrote.")
]
NewModel = Annotated[Path, typer.Option(metavar="MODEL", help="The folder of the new model.")]


def score(
    model: ModelFolder,
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="CSV of `score` and `attack`.")],
    settings: Set = None,
    plugins: Plugins = None,
) -> None:
    """Score every flow of DATA, with or without labels."""
    from sweeps.scoring import commands

    commands.score(model, data, out, settings or [], plugins or [])


def fit(
    model: ModelFolder,
    data: Data,
    out: NewModel,
    alert_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the flows, to be flagged.")
    ] = 0.01,
    settings: Set = None,
    plugins: Plugins = None,
) -> None:
    """Retrain a contrastive winner on flows without labels."""
    from sweeps.scoring import commands

    commands.fit(model, data, out, alert_rate, settings or [], plugins or [])


def update(
    model: ModelFolder, data: Data, out: NewModel, settings: Set = None, plugins: Plugins = None
) -> None:
    """Teach a replay model a new task, beside its buffer."""
    from sweeps.scoring import commands

    commands.update(model, data, out, settings or [], plugins or [])
