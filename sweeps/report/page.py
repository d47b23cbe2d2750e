"""report.html: one file, with no script and nothing to fetch."""

import shlex
from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ids.urls import clean_url
from sweeps.console import printable
from sweeps.report.canvas import STYLE
from sweeps.report.presentation import Report
from sweeps.report.tables import Table, cell_text
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec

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
    return environment.get_template("report.html.jinja").render(
        results=results,
        presentation=report.presentation,
        answers=[_answer(report, dataset) for dataset in results.datasets],
        tables=tables,
        figures={name: _image(path) for name, path in figures.items()},
        failures=failures.groupby("reason")["name"].agg(["size", "first"]).head(10).iterrows(),
        profiles=[profile for profiles in results.profiles.values() for profile in profiles],
        command=command(results.spec),
        recorded=results.folder.recorded(),
    )


def command(spec: Spec) -> str:
    """The shortest command for `spec`: the study's own defaults go without saying."""
    plain = Spec(study=spec.study, data=spec.data, preset=spec.preset)
    defaults = resolve(plain).spec.set
    data = map(clean_url, spec.data)
    words = [
        "sweeps",
        "run",
        spec.study,
        *data,
        *(["--preset", spec.preset] if spec.preset else []),
    ]
    for location in spec.test:
        words += ["--test", clean_url(location)]
    for key, values in spec.set.items():
        if values != defaults.get(key):
            words += ["--set", f"{key}={','.join(str(v).replace(',', '+') for v in values)}"]
    return shlex.join([*words, *(word for path in spec.plugins for word in ("--plugin", path))])


def _answer(report: Report, dataset: str) -> dict[str, Any]:
    results = report.results
    headline, *findings = map(printable, report.verdict(dataset))
    answer = {"title": results.title(dataset), "headline": headline, "findings": findings}
    if (winner := results.winner(dataset)) is None:
        return answer | {"tiles": [], "settings": [], "model": ""}
    candidates, study = results.finished(dataset), results.study
    row = candidates.iloc[0]
    shown = ["expected_f1", "expected_fpr", "f1", *report.presentation.columns, "recall"]
    headings = {key: report.columns[key].heading for key in shown} | {
        "expected_fpr": "expected false-positive rate"
    }
    if winner.baseline == winner.key:
        shown.remove(study.effect.column)
    elif pd.notna(row["significant"]):
        judged = "beyond" if row["significant"] else "within"
        headings[study.effect.column] += f" ({judged} noise)"
    tiles = [
        (headings[key], cell_text(row[key], report.columns[key].number))
        for key in shown
        if key in row
    ]
    settings = [
        (key, value, candidates[key].nunique() > 1)
        for key, value in winner.settings.items()
        if value is not None and key != study.control_key
    ]
    model = results.folder.best(dataset)
    return answer | {
        "tiles": [tile for tile in tiles if tile[1]],
        "settings": sorted(settings, key=lambda setting: not setting[2]),
        "model": shlex.quote(str(model)) if results.saved_origin(dataset) else "",
    }


def _image(path: Path) -> dict[str, Any]:
    png = path.read_bytes()
    inches = int.from_bytes(png[16:20]) / STYLE["savefig.dpi"]  # the width, from the PNG's header
    return {"png": b64encode(png).decode(), "width": round(inches * _PIXELS_PER_INCH)}
