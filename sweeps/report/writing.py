"""Writes a sweep's report, with each of its tables and figures as files of their own."""

import warnings
from pathlib import Path

from sweeps.files import replacing, write_csv, write_text
from sweeps.report.canvas import STYLE
from sweeps.report.figures import of_any_study
from sweeps.report.page import page
from sweeps.report.presentation import Report
from sweeps.report.sections import sections

REPORT_FILE = "report.html"


def write_report(report: Report) -> None:
    with report.results.folder.keeping_permissions():
        _write(report)


def _write(report: Report) -> None:
    results, folder = report.results, report.results.folder.path
    write_csv(folder / "results.csv", results.rows)
    write_csv(folder / "summary.csv", results.summary)
    tables = sections(report)
    for table in (table for section in tables.values() for table in section):
        write_csv(folder / "tables" / f"{table.name}.csv", table.frame)
        write_text(folder / "tables" / f"{table.name}.tex", table.latex())
    write_text(folder / REPORT_FILE, page(report, tables, _write_figures(report)))


def _write_figures(report: Report) -> dict[str, Path]:
    """Each figure's PNG, by name. Its PDF lies beside it."""
    import matplotlib

    results, written = report.results, {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a file's name, in another script
        for name, figure in (report.presentation.figures(results) | of_any_study(report)).items():
            written[name] = results.folder.path / "figures" / f"{name}.png"
            for path in (written[name], written[name].with_suffix(".pdf")):
                with replacing(path) as scratch:
                    figure.savefig(scratch)
                figure.set_layout_engine(None)  # laid out once is enough, and half the time
    return written
