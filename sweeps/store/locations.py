"""Running under `ray job submit`, whose working directory is an upload that Ray later deletes."""

import os
import re
import shlex
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from glob import has_magic
from pathlib import Path

from fsspec.utils import glob_translate

from ids.errors import InputError, NoSuchFile
from ids.urls import is_url
from sweeps.files import in_real_home


def in_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def lasting(path: Path) -> Path:
    """`path` with `~` expanded or, if a job's end would delete it, its like in a lasting home."""
    path = in_real_home(path)
    parts = Path(os.path.normpath(path.absolute())).parts
    if not in_job() or "working_dir_files" not in parts:
        return path
    home = os.environ.get("SWEEPS_HOME") or in_real_home(Path("~/ids-sweeps"))
    return Path(home, *parts[parts.index("working_dir_files") + 2 :])


def refuse_among_flows(option: str, path: Path, data: Iterable[str]) -> None:
    """A folder or a glob that takes in an output could not be read again."""
    whole = path.resolve()
    for each in (each for each in data if not is_url(each)):
        given = Path(each).expanduser().resolve()
        if given.exists():
            among = given.is_dir() and whole.is_relative_to(given)
        else:
            pattern = glob_translate(given.as_posix())
            among = has_magic(each) and any(
                re.match(pattern, place.as_posix()) for place in (whole, *whole.parents)
            )
        if among:
            raise InputError(
                f"{path} would be read as flows of {each} next time: choose another {option}"
            )


def how_to_fetch(folder: Path) -> str:
    host, path = socket.gethostname(), shlex.quote(str(folder.absolute()))
    command = f"scp -r {host}:{path} ."
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        command = f"kubectl cp {host}:{path} {shlex.quote(folder.name)}"
    return f"The results stay on {host}. To fetch them: {command}"


@contextmanager
def explaining_missing_files() -> Iterator[None]:
    try:
        yield
    except NoSuchFile as error:
        if in_job() and "working_dir_files" in str(error):
            raise InputError(
                f"{error}. A job's upload leaves out what git ignores: name a path on the head "
                "node, or on s3://"
            ) from None
        raise
