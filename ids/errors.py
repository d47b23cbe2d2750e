"""The failures that are expected, and so are reported in one line instead of a traceback."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause and, if known, the cure."""


class NoSuchFile(InputError):
    """A path or URL names nothing."""


class NoFlows(InputError):
    """A file is empty, or has only a header, comments or records of other kinds."""


class UnknownColumn(InputError):
    """An option names a column that the file lacks."""


class OtherEvents(NoFlows):
    """A log that may hold flows has only records of other kinds, as it may in a quiet hour."""


class OtherLog(NoFlows):
    """A sensor's log that never holds flows, such as Zeek's dns.log."""


class UnknownPart(InputError):
    """Nothing is registered under a name, though a plug-in could be."""

    kind = name = ""

    @classmethod
    def of(cls, kind: str, name: str, valid: Iterable[str]) -> "UnknownPart":
        error = cls(*unknown(kind, name, valid).args)
        error.kind, error.name = kind, name
        return error


class GpuUnusable(RuntimeError):
    """There is no GPU, or it cannot run a kernel."""


class Diverged(ArithmeticError):
    """Training produced numbers that are not finite."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    by_lowercase = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(str(name).lower(), by_lowercase, n=1, cutoff=0)
    message = f"unknown {kind} {name!r}"
    if nearest:
        message += f": did you mean {by_lowercase[nearest[0]]!r}?"
    if 1 < len(by_lowercase) <= 12:
        message += f" (valid: {', '.join(by_lowercase.values())})"
    return InputError(message)


def in_one_line(error: BaseException) -> str:
    """An unexpected error that was caught: its class, its message and where it was raised."""
    where = traceback.extract_tb(error.__traceback__)[-1]
    reason = f"{type(error).__name__}: {error} (in {where.name}, line {where.lineno})"
    return " ".join(reason.split())
