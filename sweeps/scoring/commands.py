"""`sweeps score`, `fit` and `update`: what they write, and what they say."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ids.errors import InputError
from ids.evaluation.metrics import Scores
from ids.flows.table import FlowTable, Hosts, Labels
from ids.models import Model, load_model
from ids.storage import DESCRIPTION_FILE, refuse_non_model
from ids.urls import clean_url
from sweeps.console import reading_progress
from sweeps.data.reading import reading_settings
from sweeps.files import replacing
from sweeps.report.printing import print_lines, print_table
from sweeps.spec import plugins

_HEADER = b"score,attack\n"
_HOSTS_LISTED = 10


def score(folder: Path, data: str, out: Path, settings: list[str], modules: list[Path]) -> None:
    _refuse_other_file(out)
    model, table = _open(folder, data, settings, modules)
    scored = model.score(table)
    _write_scores(out, scored)
    scores, flagged = scored["score"].to_numpy(), scored["attack"].to_numpy(bool)
    share = f"{flagged.sum():,} of {len(table):,} flows flagged ({flagged.mean():.1%})"
    print_lines(f"{_title(table)}: {share}.")
    if model.origin.get("simulated"):
        print_lines("The model was trained on simulated traffic.")
    if table.labels:
        print_lines(_against_labels(scores, model.trained.threshold, table.labels))
    if table.hosts:
        print_table("Most suspicious sources", suspicious_hosts(table.hosts, scores, flagged))
    print_lines("", f"Scores: {out}")


def fit(
    folder: Path, data: str, out: Path, alert_rate: float, settings: list[str], modules: list[Path]
) -> None:
    _refuse_other_folder(out, folder)
    model, table = _open(folder, data, settings, modules)
    fitted = model.fit(table, alert_rate)
    fitted.save(out)
    found, flagged = fitted.origin["fit"], fitted.origin["fit"]["flagged"]
    changed = ", ".join(f"{key}={value}" for key, value in found["changed"].items())
    print_lines(
        f"Trained afresh on {_title(table)}{', whose labels were not read' * bool(table.labels)}.",
        f"Only the settings are carried over; labels of {found['configuration_from']} chose them."
        + f" Those that need labels became: {changed}." * bool(changed),
        f"The threshold flags {flagged:.2%} of these flows (asked: {alert_rate:.2%})."
        + " Flows with equal scores are flagged together."
        * (abs(flagged - alert_rate) > alert_rate / 4),
        f"Model: {out}",
    )


def update(folder: Path, data: str, out: Path, settings: list[str], modules: list[Path]) -> None:
    _refuse_other_folder(out, folder)
    model, table = _open(folder, data, settings, modules)
    updated = model.update(table)
    updated.save(out)
    found = updated.origin["update"]
    tasks = pd.DataFrame([*found["old"], found["new"]])
    print_table(f"Macro F1 before and after learning {_title(table)}", tasks)
    unmeasured = "The buffer was empty, so nothing shows what is kept of the old tasks."
    print_lines(
        "",
        *[unmeasured] * (not found["old"]),
        f"The buffer now holds {found['buffer_flows']:,} flows.",
        f"Model: {out}",
    )


def suspicious_hosts(hosts: Hosts, scores: np.ndarray, flagged: np.ndarray) -> pd.DataFrame:
    """Sources with the most flagged flows first, and among equals the highest mean score."""
    flows, alerts, total = (np.bincount(hosts.source, w) for w in (None, flagged, scores))
    sources = np.flatnonzero(flows)
    mean = total[sources] / flows[sources]
    first = np.lexsort((-mean, -alerts[sources]))[:_HOSTS_LISTED]
    listed = sources[first]
    return pd.DataFrame(
        {
            "source": hosts.names[listed],
            "flows": flows[listed],
            "flagged": alerts[listed].astype(int),
            "mean score": mean[first],
        }
    )


def _open(
    folder: Path, data: str, settings: list[str], modules: list[Path]
) -> tuple[Model, FlowTable]:
    options = reading_settings(settings)
    for module in modules:
        plugins.load(plugins.Plugin.read(module))
    model = load_model(folder)
    with reading_progress(Path(clean_url(data)).name) as progress:
        table = model.read(data, progress, **options)
    reading = model.origin.get("reading", {}) | options  # for a model made from this one
    return replace(model, origin=model.origin | {"reading": reading}), table


def _title(table: FlowTable) -> str:
    return table.name + " (simulated)" * table.simulated


def _against_labels(scores: np.ndarray, threshold: float, labels: Labels) -> str:
    (ranking,) = Scores.tallied(scores).rankings(labels)
    at = ranking.metrics(threshold)
    if not labels.attack.any():
        return f"Every labelled flow is benign: false-positive rate {at['fpr']:.3f}."
    if not labels.benign.any():
        return f"Every labelled flow is an attack: recall {at['recall']:.3f}."
    return (
        f"Against its labels: macro F1 {at['f1']:.3f}, ROC-AUC {at['roc_auc']:.3f}, PR-AUC "
        f"{at['pr_auc']:.3f}, recall {at['recall']:.3f}, false-positive rate {at['fpr']:.3f}."
    )


def _write_scores(out: Path, scored: pd.DataFrame) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=1 << 16)
    with replacing(out.resolve()) as scratch, scratch.open("wb") as file:
        file.write(_HEADER)
        pyarrow.csv.write_csv(pa.Table.from_pandas(scored, preserve_index=False), file, options)


def _refuse_other_file(out: Path) -> None:
    """Only earlier scores are replaced, so a slip cannot cost anyone their flows."""
    if (out.resolve().parent / DESCRIPTION_FILE).exists():
        raise InputError(f"{out} is inside a model: choose another --out")
    _refuse_unwritable(out)
    if not out.exists():
        return
    if out.is_file():
        with out.open("rb") as file:
            if file.read(len(_HEADER)) in (_HEADER, b""):
                return
    raise InputError(f"{out} exists, and holds no scores: choose another --out")


def _refuse_other_folder(out: Path, model: Path) -> None:
    own = model / "best" if (model / "best").is_dir() else model
    if out.resolve().is_relative_to(own.resolve()):
        raise InputError(f"{out} would overwrite the model that is read: choose another --out")
    _refuse_unwritable(out)
    refuse_non_model(out)


def _refuse_unwritable(out: Path) -> None:
    """Before the work, and not after it."""
    above = next(filter(Path.exists, out.resolve().parents), out)
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise InputError(f"cannot write in {above}: choose another --out")
