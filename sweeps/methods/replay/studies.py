"""What the replay studies run."""

from dataclasses import replace

from ids.continual.config import ReplayConfig
from sweeps.spec.study import Effect, Search, Space, Study

BUFFER_SIZES = (20, 50, 100, 200, 500, 1000)
SAMPLERS = ("mean-of-feature", "random", "coverage", "influence", "k-means", "condensed")
ALPHAS = ("paper", "balanced", "proportional", "represented", "per-task", "adaptive", "0.1", "0.9")

BUFFER = Study(
    "buffer",
    ReplayConfig,
    axes={"buffer": BUFFER_SIZES, "sampler": SAMPLERS},
    baseline=lambda c: replace(c, sampler="mean-of-feature", alpha="paper", distillation=0.0),
    controls=lambda c: [replace(c, strategy=strategy) for strategy in ("finetune", "joint")],
    effect=Effect("f1_lead", " pt", lambda f1, baseline: 100 * (f1 - baseline)),
    headline=("sampler", "buffer"),
    control_key="strategy",
    paper={"protocol": "paper"},
)
ALPHA = replace(BUFFER, name="alpha", axes={"alpha": ALPHAS})
_SPACE: Space = {
    "buffer": BUFFER_SIZES,
    "sampler": SAMPLERS,
    "context": ("summary", "neighbours", "none"),
    "alpha": ALPHAS,
    "distillation": (0.0, 0.01, 0.1),
}
SEARCH = replace(BUFFER, name="replay-search", axes={}, search=Search(_SPACE, cost="buffer"))
