"""What all figures share: colours that suit colour-blind readers, and one panel a dataset."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
MARKERS = "osD^vP*X"
DIVERGING = "RdBu"
PANEL_INCHES = 4.4  # so that a phone shows a whole panel, and a tablet two
TITLE_LETTERS = 45
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a user's file name is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "pdf.fonttype": 42,
}


def panels(count: int, width: float, height: float, columns: int = 3) -> tuple["Figure", list[Any]]:
    """A figure with `count` axes, each of the given size in inches."""
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def series_style(index: int) -> dict[str, str]:
    """Colour and marker both change, so that a line can be followed without seeing colour."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % 7]}


def legend_below(ax: Any, **options: Any) -> None:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8, **options)


def seeds_note(figure: "Figure", seeds: int, more: str = "") -> None:
    note = f"Mean of {seeds} seeds." if seeds > 1 else "One seed."
    figure.supxlabel(f"{note} {more}", fontsize=8, color="#555555")
