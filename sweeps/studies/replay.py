"""The grid studies of memory replay, `buffer` and `alpha`."""

from dataclasses import replace

from ids.continual.config import ReplayConfig
from ids.continual.data import prepare
from sweeps.analysis.replay import findings
from sweeps.figures import replay as figures
from sweeps.studies.base import Effect, Method, Study

BUFFER_SIZES = (20, 50, 100, 200, 500, 1000)
SAMPLERS = ("mean-of-feature", "random", "coverage", "influence", "k-means")
ALPHAS = ("paper", "balanced", "proportional", "per-task", "adaptive", "0.1", "0.9")

REPLAY = Method(
    config=ReplayConfig,
    trainer="ids.continual.trainer:train",
    prepare=prepare,
    in_sequence=True,
    baseline=lambda c: replace(c, sampler="mean-of-feature", alpha="paper", distillation=0.0),
    controls=lambda c: [replace(c, strategy=strategy) for strategy in ("finetune", "joint")],
    effect=Effect("f1_lead", " pt", lambda f1, baseline: 100 * (f1 - baseline)),
    headline=("sampler", "buffer"),
    control_key="strategy",
    paper={"protocol": "paper"},
    paper_leaks=(
        "the winner, the buffer size that is enough and the `influence` sampler's flows are "
        "chosen on the very flows that they are scored on"
    ),
    columns=("val_f1", "f1", "f1_lead", "forgetting", "pr_auc"),
)

STUDIES = (
    Study(
        "buffer", REPLAY, {"buffer": BUFFER_SIZES, "sampler": SAMPLERS}, figures.of_buffer, findings
    ),
    Study("alpha", REPLAY, {"alpha": ALPHAS}, figures.of_alpha, findings),
)
