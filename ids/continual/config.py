"""The settings of one replay trial. Importing them does not import torch."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ids.continual.alpha import alpha_policy
from ids.continual.samplers import SAMPLERS
from ids.errors import UnknownPart
from ids.settings import Settings, any_value, between, one_of, setting

STRATEGIES = ("replay", "finetune", "joint")
EDGE_RULES = ("source", "destination", "either", "none")
BUFFER_SETTINGS = ("buffer", "sampler", "context", "neighbours", "alpha", "distillation")
CONDENSED = "condensed"  # it makes rows, where the registered samplers choose flows


def _a_sampler(key: str, name: str) -> None:
    if name not in (names := (*SAMPLERS, CONDENSED)):
        raise UnknownPart.of(key, name, names)


@dataclass(frozen=True)
class ReplayConfig(Settings):
    in_sequence = True

    method: str = setting("fn-gnn", "the method's registered name", any_value, "data")
    strategy: str = setting(
        "replay",
        "`replay`, or a bound: `finetune` keeps nothing of old tasks, `joint` keeps everything",
        one_of(STRATEGIES),
    )
    buffer: int = setting(200, "rows kept, of all past tasks together", between(0, 10**8))
    sampler: str = setting(
        "mean-of-feature",
        "which flows the buffer keeps; `condensed` keeps clusters of them",
        _a_sampler,
    )
    context: str = setting(
        "summary",
        "kept with a flow: its neighbours' mean (`summary`), some `neighbours`, or `none`",
        one_of(("summary", "neighbours", "none")),
    )
    neighbours: int = setting(
        3,
        "sampled for each flow by context=neighbours; they count toward `buffer`",
        between(1, 100),
    )
    alpha: str = setting(
        "auto",
        "the new task's weight in the loss: a policy's name, or a number from 0 to 1; "
        "`auto` is `per-task` for a condensed buffer, and else `paper`",
        lambda key, value: value == "auto" or alpha_policy(value),
    )
    distillation: float = setting(
        0.0, "weight of the squared drift from the buffer's stored logits", between(0, 1000)
    )
    edges: str = setting("source", "the address that joins two flows", one_of(EDGE_RULES))
    epochs: int = setting(200, "epochs on each task", between(1, 10**6))
    lr: float = setting(0.005, "Adam's learning rate", between(0, 1e38, above_low=True))
    width: int = setting(64, "width of both graph layers", between(1, 4096))
    space: str = setting(
        "shared+protocol",
        "features: those `shared` by all tasks, those and the transport protocol "
        "(`shared+protocol`), or each format's best, `ranked` by a forest",
        one_of(("shared", "shared+protocol", "ranked")),
        "data",
    )
    top: int = setting(20, "features kept by space=ranked", between(1, 1000), "data")
    cut: str = setting(
        "none",
        "`none` makes a task of each dataset; `time` and `class` cut one dataset into tasks",
        one_of(("none", "time", "class")),
        "sweep",
    )
    tasks: int = setting(3, "how many tasks `cut` makes", between(2, 100), "sweep")

    @property
    def role(self) -> str:
        return "candidate" if self.strategy == "replay" else "control"

    @property
    def train_share(self) -> float:
        return 0.8 if self.protocol == "paper" else super().train_share

    @property
    def capacity(self) -> int:
        return self.buffer if self.strategy == "replay" else 0

    @property
    def condensed(self) -> bool:
        return self.sampler == CONDENSED

    @property
    def kept_context(self) -> str:
        """`context`, unless flows have no neighbours to keep, or no flow is kept."""
        return "none" if self.edges == "none" or self.condensed else self.context

    @property
    def policy(self) -> str:
        """`alpha`. The paper's counts rows, which says nothing of how much a cluster holds."""
        if self.alpha != "auto":
            return self.alpha
        return "per-task" if self.condensed else "paper"

    def described(self) -> dict[str, Any]:
        described = super().described()
        return described | {"alpha": described["alpha"] and self.policy}

    def unused(self) -> Collection[str]:
        unread_when = {
            BUFFER_SETTINGS: self.strategy != "replay",
            BUFFER_SETTINGS[1:]: self.buffer == 0,
            ("context",): self.edges == "none",
            ("context", "distillation"): self.condensed,
            ("neighbours",): self.kept_context != "neighbours",
            ("top",): self.space != "ranked",
            ("tasks",): self.cut == "none",
        }
        return {key for keys, unread in unread_when.items() if unread for key in keys}
