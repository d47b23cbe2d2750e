"""What `compare` and `best` run. One search space serves all data."""

from dataclasses import replace

from ids.contrastive.config import POOLINGS, ContrastiveConfig
from ids.graphids.config import GraphIDSConfig
from ids.settings import LEFT_OUT
from ids.supervised.config import CombinedConfig, EGraphSAGEConfig, FNGNNConfig, TreesConfig
from sweeps.methods.contrastive.studies import plainest
from sweeps.spec.study import Effect, Search, Space, Study

_RIVALS = (CombinedConfig, ContrastiveConfig, GraphIDSConfig, EGraphSAGEConfig, FNGNNConfig)

COMPARE = Study(
    "compare",
    TreesConfig,
    axes={"left_out": (LEFT_OUT,), "method": [kind.method for kind in (TreesConfig, *_RIVALS)]},
    baseline=None,
    controls=lambda config: [],
    effect=Effect("expected_f1_lead", " pt", lambda f1, other: 100 * (f1 - other), "expected_f1"),
    headline=(),
    control_key="control",
    paper={
        **{"protocol": "paper", "features": "paper", "anomal_e.epochs": 4000},
        **{"graphids.epochs": 100, "graphids.lr": 0.00005, "window": 512, "batch": 16_384},
    },
    rivals={kind.method: kind for kind in _RIVALS},
)
_SPACE: Space = {
    "forest": ("extra-trees", "random-forest"),
    "leaf": (1, 5),
    "sees": ("hosts", "flow", "both"),
    "detector": ("isolation-forest", "nearest-neighbour", "pca", "hbos"),
    "pooling": POOLINGS,
    "positive": ("identity", "drop-nodes", "drop-edges"),
    "augmentation": ("identity", "perm-edges", "drop-nodes"),
    "edges": ("source", "destination"),
}
BEST = replace(
    COMPARE,
    name="best",
    search=Search(_SPACE, plainest, side=lambda config: config.uses_graph),
    options={"trials": 30, "finalists": 2},
)
