"""The settings of one contrastive trial."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ids.contrastive.detectors import DETECTORS
from ids.contrastive.published import BASELINE, ENCODER, OBJECTIVE, PUBLISHED, WITHOUT_RATE
from ids.flows.encode import ENCODINGS
from ids.parts import Part, arguments, extended
from ids.settings import Settings, between, method_name, one_of, setting

CONTROLS = ("raw-flows", "untrained", "known-sources", "pair-ceiling")
POOLINGS = ("none", "pair", "source", "both")
RULES = ("known-sources", "pair-ceiling")  # the controls that read labels, and fit nothing

_TRAINING = ("positive", "negative", "rate", "negative_rate", "epochs", "lr", "objective")
_ENCODER = (*_TRAINING, "encoder", "width", "depth")
_SIZES = {"width", "depth"}
_BUILT_IN = {"encoder": ENCODER, "objective": OBJECTIVE}
_DETECTION = ("features", "detector", "fit_on", "sees", "pooling")


def is_augmentation(key: str, name: str) -> None:
    if name not in PUBLISHED:  # looking further imports torch, which a report does without
        from ids.contrastive.augmentations import chain

        chain(name)


def part_named(key: str, name: str) -> Part:
    """An `encoder` or an `objective`. Finding one imports torch."""
    from ids.contrastive.encoders import ENCODERS
    from ids.contrastive.objectives import OBJECTIVES

    return {"encoder": ENCODERS, "objective": OBJECTIVES}[key][name]


def _is_part(key: str, name: str) -> None:
    if name != _BUILT_IN[key]:
        part_named(key, name)


@dataclass(frozen=True)
class ContrastiveConfig(Settings):
    method: str = method_name("anomal-e")
    positive: str = setting(
        BASELINE["positive"], "augmentation of the positive view; `a+b` chains", is_augmentation
    )
    negative: str = setting(
        BASELINE["negative"], "augmentation of the negative view", is_augmentation
    )
    rate: int = setting(30, "N, in percent", between(1, 100))
    negative_rate: int = setting(0, "N of the negative view; 0 follows `rate`", between(0, 100))
    epochs: int = setting(500, "each draws two fresh views", between(1, 10**6))
    lr: float = setting(0.002, "Adam's learning rate", between(0, 1e38, above_low=True))
    encoder: str = setting(ENCODER, "the PyG module that embeds the hosts", _is_part)
    objective: str = setting(OBJECTIVE, "the loss over the two views", _is_part)
    width: int = setting(128, "of a host's embedding; an edge's has twice that", between(1, 4096))
    depth: int = setting(1, "the encoder's layers", between(1, 8))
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
        one_of(POOLINGS),
    )
    control: str = setting("none", "set by the study", one_of(("none", *CONTROLS)))

    @classmethod
    def with_parts(cls, given: Mapping[str, Sequence[Any]]) -> type[Settings]:
        named = [(key, str(name)) for key in _BUILT_IN for name in given.get(key, ())]
        return extended(
            cls, tuple(part_named(k, name) for k, name in named if name != _BUILT_IN[k])
        )

    @property
    def takes_fast_path(self) -> bool:
        return (self.encoder, self.objective) == (ENCODER, OBJECTIVE)

    @property
    def learns_attacks(self) -> bool:
        return self.control == "known-sources" or self.features == "paper"

    @property
    def labels_used(self) -> str:
        return "none" if self.fit_on == "all" and not self.learns_attacks else super().labels_used

    @property
    def uses_graph(self) -> bool:
        return self.has_encoder or self.pooling != "none" or self.control in RULES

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
    def trains(self) -> bool:
        return self.has_encoder and self.trained_epochs > 0

    @property
    def views(self) -> list[tuple[str, str, int]]:
        """The role, augmentation and N of each of the two."""
        negative_rate = self.negative_rate or self.rate
        return [("positive", self.positive, self.rate), ("negative", self.negative, negative_rate)]

    @property
    def has_fixed_shapes(self) -> bool:
        """Whether its views are as large in every epoch; a chain's or a plug-in's may not be."""
        return self.takes_fast_path and self.positive in PUBLISHED and self.negative in PUBLISHED

    def unused(self) -> Collection[str]:
        unused = {*self._unused_without_parts()}
        # A part reads the settings that its constructor names.
        optional = vars(self).keys() - {own.name for own in fields(ContrastiveConfig)} | _SIZES
        for key in _BUILT_IN.keys() - unused:
            if (name := getattr(self, key)) != _BUILT_IN[key]:
                optional -= arguments(part_named(key, name), self).keys()
            elif key == "encoder":
                optional -= _SIZES
        return unused | optional

    def _unused_without_parts(self) -> Collection[str]:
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
