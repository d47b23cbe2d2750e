"""The grid studies of Anomal-E: `augmentations` and `rates`."""

from dataclasses import replace

from ids.contrastive.augmentations import PUBLISHED
from ids.contrastive.config import BASELINE, CONTROLS, ContrastiveConfig
from ids.contrastive.data import prepare
from ids.errors import InputError
from sweeps.analysis.contrastive import findings
from sweeps.figures import contrastive as figures
from sweeps.studies.base import Effect, Method, Study

BEST_PUBLISHED_PAIRS = (
    "drop-nodes/perm-all-edges",
    "drop-edges/perm-all-edges",
    "mask-all-edges/drop-nodes",
    "add-rand-edges/mask-edges",
)


def _pair(text: str) -> dict[str, str]:
    positive, slash, negative = text.partition("/")
    if not slash:
        raise InputError(f"pair takes POSITIVE/NEGATIVE, such as {BEST_PUBLISHED_PAIRS[0]}")
    return {"positive": positive.strip(), "negative": negative.strip()}


def _controls(config: ContrastiveConfig) -> list:
    relevant = [c for c in CONTROLS if config.has_encoder or c not in ("raw-flows", "untrained")]
    return [replace(config, control=control) for control in relevant]


CONTRASTIVE = Method(
    config=ContrastiveConfig,
    trainer="ids.contrastive.trainer:train",
    prepare=lambda tables, config: prepare(tables[0], config),
    in_sequence=False,
    baseline=lambda config: replace(config, **BASELINE),
    controls=_controls,
    effect=Effect("f1_gain", "%", lambda f1, baseline: 100 * (f1 - baseline) / baseline),
    headline=("positive", "negative"),
    control_key="control",
    paper={"protocol": "paper", "features": "paper", "epochs": 4000},
    paper_leaks=(
        "categories are encoded with the training labels, and the detector's settings, its "
        "threshold and the winner are chosen on the very flows that they are scored on"
    ),
    columns=("val_f1", "f1", "f1_gain", "pr_auc"),
    shorthands={"pair": _pair},
)

STUDIES = (
    Study(
        "augmentations",
        CONTRASTIVE,
        {"positive": PUBLISHED, "negative": PUBLISHED},
        figures.of_augmentations,
        findings,
    ),
    Study(
        "rates",
        CONTRASTIVE,
        {"pair": BEST_PUBLISHED_PAIRS, "rate": range(10, 100, 10)},
        figures.of_rates,
        findings,
    ),
)
