"""The commands that a report prints: for the sweep itself, and for what to do with its winner."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ids.flows.options import ReadOptions
from ids.urls import clean_url
from sweeps.report.presentation import Report
from sweeps.spec.options import plain_key, setting_keys
from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec
from sweeps.spec.study import STUDIES


def command(spec: Spec) -> str:
    """The shortest command for `spec`: the study's own defaults go without saying."""
    defaults = resolve(Spec(study=spec.study, data=spec.data, preset=spec.preset)).spec.set
    said = {key for key, values in spec.set.items() if values != defaults.get(key)}
    # A plain key holds for every method, so it goes together with the methods' own values of it.
    said |= {plain_key(key) for key in defaults.keys() - spec.set.keys() if _may_run(key, spec)}
    settings = {key: values for key, values in spec.set.items() if {key, plain_key(key)} & said}
    options = ["--preset", spec.preset] if spec.preset else []
    options += [word for location in spec.test for word in ("--test", clean_url(location))]
    return _run(spec.study, spec.data, options, settings, spec.plugins)


def next_steps(report: Report, dataset: str) -> list[tuple[str, str]]:
    """What each does, and its command."""
    results, steps = report.results, []
    if results.unfinished:
        steps.append(("To finish the sweep", command(results.spec) + _out(report)))
    if results.saved_origin(dataset):
        words = ["sweeps", "score", str(results.folder.best(dataset)), "FLOWS"]
        words += [
            "--out",
            "scores.csv",
            "--alerts",
            "alerts.jsonl",
            *_plugins(results.spec.plugins),
        ]
        steps.append(("To score new flows, with FLOWS as their file", shlex.join(words)))
    if results.winner(dataset):
        steps.append(("To train the winner again by itself", _winner_alone(report, dataset)))
    return steps


def _winner_alone(report: Report, dataset: str) -> str:
    results, study = report.results, STUDIES[report.presentation.alone]
    spec, winner = results.spec, results.winner(dataset)
    assert winner is not None
    method = winner.settings["method"]
    kind = study.settings if method == study.method else study.rivals.get(method)
    own = winner.settings | {
        key: winner.settings.get(key) or 0 for key in {"left_out"} & {*study.axes}
    }
    settings = {
        key: [value]
        for key, value in own.items()
        if value is not None
        and key != study.control_key
        and (key in study.axes or value != getattr(kind, key, None))
    }
    settings |= {
        key: spec.set[key] for key in ("seeds", *setting_keys(ReadOptions)) if key in spec.set
    }
    data = spec.data if study.settings.in_sequence else [spec.data[results.datasets.index(dataset)]]
    # A folder of its own, since the default one may be this very sweep's.
    return _run(
        study.name, data, ["--out", f"runs/winner-{winner.key[:8]}"], settings, spec.plugins
    )


def _may_run(key: str, spec: Spec) -> bool:
    methods = (str(name).replace("-", "_") for name in spec.set.get("method", ()))
    return key.rpartition(".")[0] in methods


def _out(report: Report) -> str:
    return f" --out {shlex.quote(report.results.folder.place)}"


def _run(
    study: str,
    data: Sequence[str],
    options: list[str],
    settings: Mapping[str, Sequence[Any]],
    plugins: Sequence[str],
) -> str:
    words = ["sweeps", "run", study, *map(clean_url, data), *options]
    for key, values in settings.items():
        words += ["--set", f"{key}={','.join(str(v).replace(',', '+') for v in values)}"]
    return shlex.join([*words, *_plugins(plugins)])


def _plugins(paths: Sequence[str]) -> list[str]:
    return [word for path in paths for word in ("--plugin", path)]
