"""A table of the report, and how its cells read in HTML, LaTeX and the terminal."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ids.results import CHOSEN_ON
from sweeps.console import printable


@dataclass(frozen=True)
class Column:
    heading: str
    number: str = "{:.3f}"
    meaning: str = ""


COLUMNS = {
    "name": Column("configuration"),
    CHOSEN_ON: Column(
        "validation score", meaning="macro F1 on the validation flows, which decides the ranking"
    ),
    "expected_f1": Column(
        "expected F1",
        meaning="on later traffic: 1 is perfect, and flagging nothing gets about 0.55",
    ),
    "expected_fpr": Column(
        "expected false alarms", "{:.2%}", "the share of benign flows that will be flagged"
    ),
    "val_f1": Column("validation F1"),
    "f1": Column("test F1", meaning="macro F1 on the test flows as they are"),
    "new_classes_f1": Column(
        "F1 on new attack classes",
        meaning="macro F1 on attacks of classes that were left out of training",
    ),
    "pr_auc": Column("PR-AUC"),
    "recall": Column("recall", meaning="the share of the test attacks that is flagged"),
    "fpr": Column("false alarms", "{:.2%}", "the share of benign flows that is flagged"),
    "recall_at_1pct_fpr": Column("recall at 1% FPR"),
}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after `\\` they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "α": r"$\alpha$"}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$"}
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


class Cell(NamedTuple):
    text: str
    bar: float | None = None  # its length
    bold: bool = False

    def latex(self) -> str:
        text = self.text.translate(_LATEX)
        return rf"\textbf{{{text}}}" if self.bold else text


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
    sortable: bool = False  # its first two columns are a place and a name
    bold: set[tuple[int, str]] = field(default_factory=set)  # cells, by row and column

    @property
    def headings(self) -> list[str]:
        return [printable(self._column(column).heading) for column in self.frame]

    @property
    def explained(self) -> dict[str, str]:
        """What its headings and its `legend` words mean."""
        columns = map(self._column, self.frame)
        return {each.heading: each.meaning for each in columns if each.meaning} | self.legend

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    def rows(self) -> list[list[Cell]]:
        return [
            [
                Cell(
                    cell_text(value, self._column(column).number),
                    self._bar(value),
                    (row, column) in self.bold,
                )
                for column, value in record.items()
            ]
            for row, record in enumerate(self.frame.to_dict("records"))
        ]

    def latex(self) -> str:
        """Needs the package booktabs."""
        header, *body = (
            " & ".join(cell.latex() for cell in row) + r" \\"
            for row in (list(map(Cell, self.headings)), *self.rows())
        )
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [f"% {printable(self.title)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        return "\n".join([*lines, header, r"\midrule", *body, r"\bottomrule", "\\end{tabular}\n"])

    def _column(self, name: str) -> Column:
        return self.columns.get(name, Column(name, self.number))

    def _bar(self, value: Any) -> float | None:
        return value if self.shaded and isinstance(value, float) and pd.notna(value) else None
