"""A table of the report, and how its cells read in HTML, LaTeX and the terminal."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sweeps.console import printable

HEADINGS = {
    "name": "configuration",
    "val_f1": "validation F1",
    "f1": "test F1",
    "f1_gain": "gain, %",
    "f1_lead": "lead, points",
    "forgetting": "forgetting, points",
    "pr_auc": "PR-AUC",
    "fpr": "FPR",
    "recall_at_1pct_fpr": "recall at 1% FPR",
}
_FORMATS = {"f1_gain": "{:+z.2f}", "f1_lead": "{:+z.2f}", "forgetting": "{:z.1f}"}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after `\\` they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "α": r"$\alpha$"}
)


def cell_text(value: Any, column: str, number: str = "{:.3f}") -> str:
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_integer(value):
        return f"{value:,}"
    if pd.api.types.is_float(value):
        return _FORMATS.get(column, number).format(value)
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

    @property
    def headings(self) -> list[str]:
        return [printable(HEADINGS.get(column, column)) for column in self.frame]

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    def rows(self) -> list[list[tuple[str, float | None]]]:
        """Each cell's text, and the length of its bar if it has one."""
        return [
            [
                (cell_text(value, column, self.number), self._bar(value))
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

    def _bar(self, value: Any) -> float | None:
        return value if self.shaded and isinstance(value, float) and pd.notna(value) else None
