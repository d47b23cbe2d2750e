"""What a model keeps for `update`, beside its scorer."""

from dataclasses import dataclass

from ids.storage import Stored
from ids.updating.samples import Sample

CHECK_FLOWS = 4000
TRAINING_FLOWS = 10_000


@dataclass(frozen=True)
class Kept:
    checks: tuple[Sample, ...] = ()  # validation flows: they judge an update, and never train
    training: tuple[Sample, ...] = ()  # of a method that has no buffer of its own
    variant: int = 0  # the one that the sweep chose of that method's scorer

    def stored(self) -> Stored:
        def of(samples: tuple[Sample, ...]) -> Stored:
            return Stored().including(**{str(i): own.stored() for i, own in enumerate(samples)})

        parts = {"checks": of(self.checks), "training": of(self.training)}
        return Stored({"variant": self.variant}).including(**parts)

    @classmethod
    def restore(cls, stored: Stored) -> "Kept":
        def of(part: Stored) -> tuple[Sample, ...]:
            return tuple(Sample.restore(part.part(str(i))) for i in range(len(part.meta)))

        return cls(of(stored.part("checks")), of(stored.part("training")), stored.meta["variant"])
