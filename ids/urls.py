"""URLs: showing them without their secrets, and opening those of buckets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote

from ids.errors import InputError

if TYPE_CHECKING:
    import pyarrow.fs

BUCKET_SCHEMES = ("s3://", "gs://", "gcs://")

_SCHEME = r"[A-Za-z][\w+.:-]+://"
# A login ends before the path begins, so an `@` in a key is none. But people paste passwords
# without encoding their `/`, `?` or `#`, and a colon that no port follows gives those away.
_PASSWORD = r"[^/?#:\[]*:(?!\d*(?:[/?#]|$))(?:[^/?]*|[^@]*)"
_BUCKET_PASSWORD = r"(?:(?<=s3://)|(?<=gs://))[^/?#:@]*:[^@]*"
# A database's name has no `@`, so there a login ends at the last one before the options.
_DATABASE = r"(?=(?P<database>postgres|mysql|mariadb|mssql|oracle)?)"
_DATABASE_LOGIN = r"(?(database)(?:(?!\?\w+=).)*|(?!))"
_URL = re.compile(
    rf"{_DATABASE}(?P<scheme>{_SCHEME})"
    rf"(?:(?P<login>{_DATABASE_LOGIN}|{_PASSWORD}|{_BUCKET_PASSWORD}|[^/?#]*)@)?"
    r"(?P<place>[^?#]*)(?P<query>\?[^#]*)?(?:#.*)?",
    re.DOTALL,
)
_CLOSING = r"(?=[.,:;'\")\]>]*(?:\s|$))"


def is_url(location: str) -> bool:
    return _URL.fullmatch(location) is not None


def as_typed(location: str | PathLike[str]) -> str:
    """Returns `location` as text. A URL gets back the slash that a `Path` takes from it."""
    return re.sub(r"\A([A-Za-z][\w+.-]+):/(?!/)", r"\1://", fspath(location))


def clean_url(location: str) -> str:
    """Returns a URL without its login, query and fragment. A local path is left as it is."""
    url = _URL.fullmatch(location)
    return url["scheme"] + url["place"] if url else location


def clean_message(message: str) -> str:
    """Returns `message` with every URL in it cleaned."""
    message = re.sub(rf"{_SCHEME}\S+?{_CLOSING}", lambda url: clean_url(url[0]), message)
    # Libraries also quote a path and its query alone, and a key may have spaces in it.
    return re.sub(rf"\?[^\s=]+=\S*?{_CLOSING}", "", message)


@contextmanager
def hiding_credentials(location: object) -> Iterator[None]:
    """Turns any error about the URL `location` into an `InputError` without its secrets.

    Libraries quote URLs in their errors, of whatever type, and so do tracebacks.
    """
    url = _URL.fullmatch(location) if isinstance(location, str) else None
    try:
        yield
    except Exception as error:
        if url is None:
            raise
        kind, message = InputError, str(error).partition("\n")[0]
        if isinstance(error, InputError):
            kind = type(error)
        else:
            message = f"cannot read {url[0]}: {type(error).__name__} {message}"
        message = clean_message(message.replace(url[0], clean_url(url[0])))
        for secret in re.findall(r"[^:]{4,}", url["login"] or ""):
            message = message.replace(secret, "…").replace(unquote(secret), "…")
        raise kind(message) from None


def login_and_options(location: str) -> tuple[tuple[str, str], dict[str, str]]:
    """Returns a URL's user and password, which may be empty, and the options in its query."""
    url = _URL.fullmatch(location)
    login, query = (url["login"] or "", url["query"] or "") if url else ("", "")
    user, _, password = login.partition(":")
    return (unquote(user), unquote(password)), dict(parse_qsl(query[1:]))


def open_bucket(location: str) -> tuple["pyarrow.fs.FileSystem", str]:
    """Returns the file system of an s3:// or gs:// URL, and its path there, as `BUCKET/KEY`.

    The key and the login may be written as they are, or percent-encoded.
    """
    import pyarrow.fs  # slow, and the command line imports this module

    url = _URL.fullmatch(location)
    if url is None or url["scheme"] not in BUCKET_SCHEMES:
        raise InputError(f"{clean_url(location)} is not an s3:// or gs:// URL")
    login = quote(unquote(url["login"]), safe=":") + "@" if url["login"] else ""
    place = quote(unquote(url["place"]))
    return pyarrow.fs.FileSystem.from_uri(f"{url['scheme']}{login}{place}{url['query'] or ''}")
