"""The studies that search: `search` and `replay-search`. One space serves all data."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ids.contrastive.augmentations import PUBLISHED, WITHOUT_RATE
from ids.contrastive.config import BASELINE, ContrastiveConfig
from sweeps.analysis import contrastive, searches
from sweeps.analysis.replay import findings as replay_findings
from sweeps.figures import searches as figures
from sweeps.search import Search
from sweeps.studies import replay
from sweeps.studies.base import Study
from sweeps.studies.contrastive import CONTRASTIVE

if TYPE_CHECKING:
    from sweeps.results import Results

_RATES = (10, 30, 50, 70, 90)


def _matters(key: str, config: ContrastiveConfig) -> bool:
    view = {"rate": config.positive, "negative_rate": config.negative}
    return view.get(key) not in WITHOUT_RATE


def _plainest(config: ContrastiveConfig) -> ContrastiveConfig:
    """A score on hosts is already the same for all the flows of a pair."""
    return (
        replace(config, pooling="none")
        if (config.sees, config.pooling) == ("hosts", "pair")
        else config
    )


def _baseline(config: ContrastiveConfig) -> ContrastiveConfig:
    """The baseline pair reads no N, so finalists that differ only in N share one baseline."""
    own = replace(config, positive=BASELINE["positive"], negative=BASELINE["negative"])
    if own == config:
        return config
    return replace(own, rate=ContrastiveConfig.rate, negative_rate=ContrastiveConfig.negative_rate)


def _of_search(results: "Results", dataset: str) -> list[str]:
    return [
        *searches.against_default(results, dataset),
        *contrastive.against_controls(results, dataset),
        *searches.findings(results, dataset),
    ]


def _of_replay_search(results: "Results", dataset: str) -> list[str]:
    return [
        *replay_findings(results, dataset),
        searches.describe_front(results, dataset),
        *searches.findings(results, dataset),
    ]


STUDIES = (
    Study(
        "search",
        replace(CONTRASTIVE, baseline=_baseline, shorthands={}),
        # An axis, and not merely searched, because the data is prepared once for each value.
        {"features": ("standard", "one-hot")},
        figures.of_search,
        _of_search,
        Search(_matters, _plainest),
        searched={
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
        },
    ),
    Study(
        "replay-search",
        replay.REPLAY,
        {},
        figures.of_replay_search,
        _of_replay_search,
        Search(cost="buffer"),
        searched={
            "buffer": replay.BUFFER_SIZES,
            "sampler": replay.SAMPLERS,
            "context": ("summary", "neighbours", "none"),
            "alpha": replay.ALPHAS,
            "distillation": (0.0, 0.01, 0.1),
        },
    ),
)
