"""report.html: one file, with nothing to fetch."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ids.results import CHOSEN_ON
from sweeps.console import printable
from sweeps.report.canvas import STYLE
from sweeps.report.commands import command, next_steps
from sweeps.report.presentation import Report
from sweeps.report.tables import Table, cell_text

_PIXELS_PER_INCH = 108  # at which a figure's text is about as large as the page's


def page(report: Report, tables: dict[str, list[Table]], figures: dict[str, Path]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweeps.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.1%}".format}
    results, failures = report.results, report.results.failures
    script = files("sweeps.report").joinpath("report.js").read_text(encoding="utf-8")
    return environment.get_template("report.html.jinja").render(
        results=results,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),  # no other may run
        presentation=report.presentation,
        answers=[_answer(report, dataset) for dataset in results.datasets],
        tables=tables,
        figures={name: _image(path) for name, path in figures.items()},
        failures=failures.groupby("reason")["name"].agg(["size", "first"]).head(10).iterrows(),
        profiles=[profile for profiles in results.profiles.values() for profile in profiles],
        command=command(results.spec),
        recorded=results.folder.recorded(),
    )


def _answer(report: Report, dataset: str) -> dict[str, Any]:
    results, verdict = report.results, report.verdict_in_parts(dataset)
    answer: dict[str, Any] = {
        part: list(map(printable, lines)) for part, lines in vars(verdict).items()
    }
    answer |= {"title": results.title(dataset), "steps": next_steps(report, dataset)}
    if (winner := results.winner(dataset)) is None:
        return answer | {"tiles": [], "settings": []}
    candidates, study = results.finished(dataset), results.study
    row = candidates.iloc[0]
    shown = [key for key in report.leading_metrics if key not in (CHOSEN_ON, study.effect.column)]
    tiles = [
        (report.columns[key], cell_text(row[key], report.columns[key].number))
        for key in (*shown, "recall")
        if key in row
    ]
    settings = [
        (key, value, candidates[key].nunique() > 1)
        for key, value in winner.settings.items()
        if value is not None and key != study.control_key
    ]
    return answer | {
        "tiles": [tile for tile in tiles if tile[1]],
        "settings": sorted(settings, key=lambda setting: not setting[2]),
    }


def _image(path: Path) -> dict[str, Any]:
    png = path.read_bytes()
    inches = int.from_bytes(png[16:20]) / STYLE["savefig.dpi"]  # the width, from the PNG's header
    return {"png": b64encode(png).decode(), "width": round(inches * _PIXELS_PER_INCH)}
