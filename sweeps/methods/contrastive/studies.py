"""What the contrastive studies run. One search space serves all data."""

from dataclasses import replace

from ids.contrastive.config import CONTROLS, ContrastiveConfig
from ids.contrastive.published import BASELINE, PUBLISHED
from ids.errors import InputError
from ids.settings import Settings
from sweeps.spec.study import Effect, Search, Space, Study

_RATES = (10, 30, 50, 70, 90)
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


def plainest(config: Settings) -> Settings:
    """A score on hosts is already the same for all the flows of a pair."""
    if isinstance(config, ContrastiveConfig) and (config.sees, config.pooling) == ("hosts", "pair"):
        return replace(config, pooling="none")
    return config


AUGMENTATIONS = Study(
    "augmentations",
    ContrastiveConfig,
    axes={"positive": PUBLISHED, "negative": PUBLISHED},
    baseline=lambda config: replace(config, **BASELINE),
    controls=_controls,
    effect=Effect("f1_gain", "%", lambda f1, baseline: 100 * (f1 - baseline) / baseline),
    headline=("positive", "negative"),
    control_key="control",
    paper={"protocol": "paper", "features": "paper", "epochs": 4000},
    shorthands={"pair": _pair},
)
RATES = replace(
    AUGMENTATIONS, name="rates", axes={"pair": BEST_PUBLISHED_PAIRS, "rate": range(10, 100, 10)}
)
_SPACE: Space = {
    "sees": ("hosts", "flow", "both"),
    "detector": ("isolation-forest", "nearest-neighbour", "pca", "hbos", "cblof"),
    "pooling": ("none", "pair", "source", "both"),
    "positive": PUBLISHED,
    "negative": PUBLISHED,
    "rate": _RATES,
    "negative_rate": _RATES,
    "epochs": (20, 100, 500),
    "lr": (0.0002, 0.0006, 0.002, 0.006),
    "width": (32, 64, 128),
    "depth": (1, 2),
}
SEARCH = replace(
    AUGMENTATIONS,
    name="search",
    # An axis, and not merely searched, because the data is prepared once for each value.
    axes={"features": ("standard", "one-hot")},
    search=Search(_SPACE, plainest),
)
