"""Progress and messages, on standard error. In a log they come as plain lines, now and then."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

_LOG_EVERY_SECONDS = 15
_SHOW_AFTER_SECONDS = 1

errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: object) -> str:
    """A user's text, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))


def say(message: str) -> None:
    errors.print(printable(message))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yields a function of (done, total, a line of text)."""
    text = TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    bar = Progress(
        BarColumn(16),
        text,
        console=errors,
        transient=True,
        expand=True,
        disable=not errors.is_terminal,
        refresh_per_second=4,
    )
    started = logged = time.monotonic()
    task = bar.add_task("", visible=False)

    def show(done: int, total: int, line: str) -> None:
        nonlocal logged
        now = time.monotonic()
        visible = now - started > _SHOW_AFTER_SECONDS
        bar.update(task, completed=done, total=total, description=printable(line), visible=visible)
        if bar.disable and now - logged > _LOG_EVERY_SECONDS:
            logged = now
            say(line)

    bar.start()
    try:
        yield show
    finally:
        bar.live.stop()  # Progress.stop would leave an empty line in a log


@contextmanager
def reading_progress(name: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar() as show:
        yield lambda done, total: show(done, total, f"reading {name}: {done / max(total, 1):.0%}")


class TimeLeft:
    """Estimates from the pace since the first result, which leaves start-up out."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def __call__(self, done: int, total: int) -> str:
        if done and not self._first:
            self._first = time.monotonic(), done
        if not self._first or done == self._first[1]:
            return "starting"
        pace = (time.monotonic() - self._first[0]) / (done - self._first[1])
        return f"{timedelta(seconds=round(pace * (total - done)))} left"
