"""Writes a sweep's tables and figures into its folder."""

from sweeps.figures.canvas import STYLE
from sweeps.files import replacing, write_csv
from sweeps.results import Results


def write_report(results: Results) -> None:
    import matplotlib

    folder = results.folder.path
    write_csv(folder / "results.csv", results.rows)
    write_csv(folder / "summary.csv", results.summary)
    with matplotlib.rc_context(STYLE):
        for name, figure in results.study.figures(results).items():
            with replacing(folder / "figures" / f"{name}.png") as scratch:
                figure.savefig(scratch)
