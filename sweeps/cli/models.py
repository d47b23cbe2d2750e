"""The commands that use a saved model."""

from typing import Annotated

import typer

from sweeps.cli.common import Data, Plugins, Set

ModelFolder = Annotated[
    str, typer.Argument(metavar="MODEL", help="A sweep's best/, or what `fit` or `update` wrote.")
]
NewModel = Annotated[str, typer.Option(metavar="MODEL", help="The folder of the new model.")]


def score(
    model: ModelFolder,
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA...",
            help="Flow files, folders or quoted globs, each scored as one graph. "
            "`-` is standard input.",
        ),
    ],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Every flow's score: .csv, .jsonl or .parquet. `-` is standard output.",
        ),
    ] = None,
    alerts: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Flagged flows, grouped by who, whom and when, as JSON lines."
        ),
    ] = None,
    drift: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="What moved in each DATA, as JSON lines."),
    ] = None,
    settings: Set = None,
    plugins: Plugins = None,
) -> None:
    """Score every flow of DATA, with or without labels."""
    from sweeps.scoring.score import score

    score(model, data, out, alerts, settings or [], plugins or [], drift)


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
    from sweeps.scoring import retraining

    retraining.fit(model, data, out, alert_rate, settings or [], plugins or [])


def update(
    model: ModelFolder,
    data: Data,
    out: NewModel,
    max_loss: Annotated[
        float,
        typer.Option(metavar="POINTS", help="Of F1 on any task, beyond which nothing is saved."),
    ] = 5.0,
    settings: Set = None,
    plugins: Plugins = None,
) -> None:
    """Teach a supervised or replay model new labels, from a few corrections to a whole day."""
    from sweeps.scoring import retraining

    retraining.update(model, data, out, max_loss, settings or [], plugins or [])
