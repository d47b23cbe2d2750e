"""Opening an MLflow store: the embedded one in runs/, or one that the user names."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import psutil
from filelock import FileLock

from ids.errors import InputError
from ids.urls import clean_message, clean_url, login_and_options
from sweeps.files import replacing
from sweeps.offline import forbid_reports
from sweeps.store.folder import RUNS
from sweeps.store.locations import lasting
from sweeps.tracking import database

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
_SQLITE_OPTIONS = re.compile(r"\?\w+=[^/]*$")
_DATABASES = ("postgresql", "mysql", "mssql", "sqlite")
_LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=posix", "localflock"}


def store_uri(tracking_uri: str | None) -> str:
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{RUNS}/mlflow.db"
    if (file := sqlite_file(uri)) is None:
        return uri
    options = _SQLITE_OPTIONS.search(uri)
    return _sqlite_uri(file) + (options[0] if options else "")


def sqlite_file(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    written = _SQLITE_OPTIONS.sub("", uri.removeprefix(_SQLITE))
    # A URI is percent-encoded, but `sqlite:///$PWD/…` is not: a folder that exists is meant.
    encoded = [folder for folder in Path(written).parents if "%" in folder.name]
    literal = bool(encoded) and encoded[0].is_dir()
    return lasting(Path(written if literal else unquote(written))).absolute()


def _sqlite_uri(file: Path) -> str:
    return _SQLITE + str(file).replace("%", "%25").replace("?", "%3F")


def artifacts_folder(uri: str) -> Path | None:
    """Where runs' files go if the store is a database. A server decides that itself."""
    if file := sqlite_file(uri):
        return file.parent / database.ARTIFACTS
    if re.split(r"[+:]", uri)[0] in _DATABASES:
        return lasting(RUNS).absolute() / database.ARTIFACTS
    return None


def without_secrets(error: Exception, uri: str) -> str:
    """An error in one line. Libraries quote the URI in it, whole or in pieces."""
    reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    reason = clean_message(" ".join(reason.replace(uri, clean_url(uri)).split()))
    (_, password), options = login_and_options(uri)
    for secret in filter(None, (password, *(v for v in options.values() if len(v) > 7))):
        reason = reason.replace(secret, "…")
    return reason


@contextmanager
def reading(tracking_uri: str | None) -> Iterator["MlflowClient"]:
    """Yields a client of a store that exists. Whatever goes wrong becomes an `InputError`."""
    uri = store_uri(tracking_uri)
    if (file := sqlite_file(uri)) and not file.exists():  # opening it would create it
        raise InputError(f"there is no {file}: run a sweep from this folder first")
    try:
        yield open_client(uri)
    except Exception as error:
        reason = without_secrets(error, uri)[:300]
        raise InputError(f"cannot read MLflow at {clean_url(uri)}: {reason}") from None


def import_mlflow() -> None:
    forbid_reports()
    # MLflow would retry a server that is down for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    import_module("mlflow")
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # it logs what it then raises


def open_client(uri: str) -> "MlflowClient":
    import_mlflow()
    from mlflow import MlflowClient

    uri = store_uri(uri)
    with ExitStack() as stack:
        if file := sqlite_file(uri):
            file.parent.mkdir(parents=True, exist_ok=True)
            _refuse_disk_without_locks(file)
            stack.enter_context(FileLock(f"{file}.lock"))  # processes that create it together crash
            if not file.exists():  # and one that is killed meanwhile leaves a store beyond repair
                with replacing(file) as scratch:
                    MlflowClient(_sqlite_uri(scratch))
        if artifacts := artifacts_folder(uri):
            database.prepare(uri, artifacts)
        return MlflowClient(uri)


def _refuse_disk_without_locks(file: Path) -> None:
    """On NFS, SQLite is as safe as the locks are. Those that other machines ignore corrupt it."""
    above = [d for d in psutil.disk_partitions(True) if file.resolve().is_relative_to(d.mountpoint)]
    disk = max(above, key=lambda disk: len(disk.mountpoint), default=None)
    if disk and (option := _LOCAL_LOCKS.intersection(disk.opts.split(","))):
        raise OSError(
            f"{disk.mountpoint} is mounted with {min(option)}, where SQLite is not safe: "
            "give --tracking-uri a server or a local disk"
        )
