"""An MLflow store that is a database, with no server between: its schema, and its files."""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ids.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

ARTIFACTS = "mlartifacts"
_PATH_COLUMNS = (
    ("runs", "artifact_uri"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def prepare(uri: str, artifacts: Path) -> None:
    """Refuses another MLflow's schema, and follows a project that has moved to `artifacts`."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from mlflow.store.db.utils import _get_latest_schema_revision, create_sqlalchemy_engine

    engine = create_sqlalchemy_engine(uri)
    try:
        with engine.begin() as connection:
            if not sqlalchemy.inspect(connection).has_table("experiments"):
                return
            revision = MigrationContext.configure(connection).get_current_revision()
            if revision != _get_latest_schema_revision():  # a client would migrate it at once
                raise InputError(
                    "the store is of another version of MLflow, and was left as it is: give "
                    "--tracking-uri another, or back it up and run `mlflow db upgrade`, after "
                    "which older versions cannot open it"
                )
            _follow_move(connection, artifacts)
    finally:
        engine.dispose()


def _follow_move(connection: "Connection", artifacts: Path) -> None:
    """MLflow stores absolute paths, so it would go on reading and writing at the old place."""
    from sqlalchemy import text

    new = artifacts.as_uri()
    elsewhere = text(
        "SELECT experiment_id, artifact_location FROM experiments "
        "WHERE artifact_location LIKE :ours AND artifact_location != :new"
    )
    runs_of = text("SELECT run_uuid FROM runs WHERE experiment_id = :experiment")
    point = text("UPDATE experiments SET artifact_location = :new WHERE experiment_id = :id")
    found = connection.execute(elsewhere, {"ours": f"file:///%{ARTIFACTS}", "new": new}).all()
    for experiment, old in found:
        runs = connection.execute(runs_of, {"experiment": experiment}).scalars().all()
        came_along = [run for run in runs if (artifacts / run).is_dir()]
        stayed = any(Path(url2pathname(urlsplit(old).path), run).is_dir() for run in runs)
        # A database server has other people's experiments too, whose files this machine lacks.
        if came_along or (connection.dialect.name == "sqlite" and not stayed):
            connection.execute(point, {"new": new, "id": experiment})
            for run in runs:
                if run in came_along or not stayed:
                    _repoint(connection, f"{old}/{run}/", f"{new}/{run}/")


def _repoint(connection: "Connection", old: str, new: str) -> None:
    from sqlalchemy import String, column, func, table, update

    for name, key in _PATH_COLUMNS:
        path = column(key, String)
        statement = update(table(name, path)).where(path.startswith(old, autoescape=True))
        connection.execute(statement.values({key: func.replace(path, old, new)}))
