"""What several commands share: their options, and the exit statuses."""

from pathlib import Path
from typing import Annotated

import typer

SOME_TRIAL_FAILED, BAD_INPUT = 1, 2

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
