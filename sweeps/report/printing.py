"""Answers on standard output. A user's text is never taken for markup or control characters."""

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sweeps.console import printable


def output() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 110
    return console


def print_lines(*lines: str) -> None:
    """Lines are not broken, so that a path can be copied and a log searched."""
    output().print("\n".join(map(printable, lines)), soft_wrap=True)


def titled(title: str, *columns: Column, padding: int = 2) -> Table:
    heading = Text(printable(title), style="bold", no_wrap=True, overflow="ignore")
    return Table(
        *columns, title=heading, title_justify="left", box=None, padding=(0, padding, 0, 0)
    )


def print_table(title: str, frame: pd.DataFrame) -> None:
    frame = frame.rename(columns=lambda name: name.replace("_", " "))
    numbers = frame.select_dtypes("number")
    formats = {name: "{:,.3f}" if numbers[name].dtype.kind == "f" else "{:,}" for name in numbers}
    columns = (
        Column(n, justify="right" if n in formats else "left", overflow="fold") for n in frame
    )
    table = titled(title, *columns)
    for row in frame.to_dict("records"):
        table.add_row(*(printable(formats.get(n, "{}").format(cell)) for n, cell in row.items()))
    output().print("", table)
