"""The settings of one contrastive trial."""

from collections.abc import Collection
from dataclasses import dataclass

from ids.contrastive.detectors import DETECTORS
from ids.contrastive.published import BASELINE, PUBLISHED, WITHOUT_RATE
from ids.flows.encode import ENCODINGS
from ids.settings import Settings, any_value, between, one_of, setting

CONTROLS = ("raw-flows", "untrained", "known-sources", "pair-ceiling")
RULES = ("known-sources", "pair-ceiling")  # the controls that read labels, and fit nothing

_TRAINING = ("positive", "negative", "rate", "negative_rate", "epochs", "lr")
_ENCODER = (*_TRAINING, "width", "depth")
_DETECTION = ("features", "detector", "fit_on", "sees", "pooling")


def _is_augmentation(key: str, name: str) -> None:
    if name not in PUBLISHED:  # looking further imports torch, which a report does without
        from ids.contrastive.augmentations import chain

        chain(name)


@dataclass(frozen=True)
class ContrastiveConfig(Settings):
    method: str = setting("anomal-e", "the method's registered name", any_value, "data")
    positive: str = setting(
        BASELINE["positive"], "augmentation of the positive view; `a+b` chains", _is_augmentation
    )
    negative: str = setting(
        BASELINE["negative"], "augmentation of the negative view", _is_augmentation
    )
    rate: int = setting(30, "N, in percent", between(1, 100))
    negative_rate: int = setting(0, "N of the negative view; 0 follows `rate`", between(0, 100))
    epochs: int = setting(500, "each draws two fresh views", between(1, 10**6))
    lr: float = setting(0.002, "Adam's learning rate", between(0, 1e38, above_low=True))
    width: int = setting(128, "of a host's embedding; an edge's has twice that", between(1, 4096))
    depth: int = setting(1, "E-GraphSAGE layers", between(1, 8))
    features: str = setting("standard", "how flows are encoded", one_of(ENCODINGS), "data")
    detector: str = setting("isolation-forest", "the outlier detector", one_of(DETECTORS))
    fit_on: str = setting(
        "benign", "the training flows that the detector is fitted on", one_of(("benign", "all"))
    )
    sees: str = setting(
        "hosts",
        "the detector's input: the `hosts`' embedding, as published, the `flow`, or `both`",
        one_of(("hosts", "flow", "both")),
    )
    pooling: str = setting(
        "none",
        "blends a flow's score with the mean score of its host `pair`, its `source`, or `both`",
        one_of(("none", "pair", "source", "both")),
    )
    control: str = setting("none", "set by the study", one_of(("none", *CONTROLS)))

    @property
    def role(self) -> str:
        return "candidate" if self.control == "none" else "control"

    @property
    def has_encoder(self) -> bool:
        return self.sees != "flow" and self.control in ("none", "untrained")

    @property
    def trained_epochs(self) -> int:
        return 0 if self.control == "untrained" else self.epochs

    @property
    def views(self) -> list[tuple[str, str, int]]:
        """The role, augmentation and N of each of the two."""
        negative_rate = self.negative_rate or self.rate
        return [("positive", self.positive, self.rate), ("negative", self.negative, negative_rate)]

    @property
    def has_fixed_shapes(self) -> bool:
        """Whether its views are as large in every epoch; a chain's or a plug-in's may not be."""
        return self.positive in PUBLISHED and self.negative in PUBLISHED

    def unused(self) -> Collection[str]:
        if self.control in RULES:
            return (*_ENCODER, *_DETECTION)
        if self.control == "raw-flows":
            return (*_ENCODER, "sees")
        if not self.has_encoder:
            return _ENCODER
        if self.control == "untrained":
            return _TRAINING
        positive, negative = (view not in WITHOUT_RATE for view in (self.positive, self.negative))
        rate = positive or (negative and not self.negative_rate)
        read = {"rate": rate, "negative_rate": negative}
        return [key for key, is_read in read.items() if not is_read]
