"""A table of the report, and how its cells read in HTML, LaTeX and the terminal."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.console import printable


@dataclass(frozen=True)
class Column:
    heading: str
    number: str = "{:.3f}"


COLUMNS = {
    "name": Column("configuration"),
    CHOSEN_ON: Column("validation score"),
    "expected_f1": Column("expected F1"),
    "expected_fpr": Column("expected FPR"),
    "val_f1": Column("validation F1"),
    "f1": Column("test F1"),
    "pr_auc": Column("PR-AUC"),
    "recall": Column("recall"),
    "fpr": Column("FPR"),
    "recall_at_1pct_fpr": Column("recall at 1% FPR"),
}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after `\\` they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "α": r"$\alpha$"}
)


def cell_text(value: Any, number: str) -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_integer(value):
        return f"{value:,}"
    if pd.api.types.is_float(value):
        return number.format(value)
    return printable(value)


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    frame: pd.DataFrame  # no column's name starts with a user's text
    note: str = ""
    number: str = "{:.3f}"
    shaded: bool = False  # its fractions are drawn as bars too
    legend: dict[str, str] = field(default_factory=dict)  # words in it, and what they mean
    row_kinds: list[str] = field(default_factory=list)  # such as `winner`, for the style sheet
    columns: dict[str, Column] = field(default_factory=dict)  # those not headed by their names

    @property
    def headings(self) -> list[str]:
        return [printable(self._column(column).heading) for column in self.frame]

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    def rows(self) -> list[list[tuple[str, float | None]]]:
        """Each cell's text, and the length of its bar if it has one."""
        return [
            [
                (cell_text(value, self._column(column).number), self._bar(value))
                for column, value in record.items()
            ]
            for record in self.frame.to_dict("records")
        ]

    def latex(self) -> str:
        """Needs the package booktabs."""
        header, *body = (
            " & ".join(text.translate(_LATEX) for text in row) + r" \\"
            for row in (self.headings, *([text for text, _ in row] for row in self.rows()))
        )
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [f"% {printable(self.title)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        return "\n".join([*lines, header, r"\midrule", *body, r"\bottomrule", "\\end{tabular}\n"])

    def _column(self, name: str) -> Column:
        return self.columns.get(name, Column(name, self.number))

    def _bar(self, value: Any) -> float | None:
        return value if self.shaded and isinstance(value, float) and pd.notna(value) else None
