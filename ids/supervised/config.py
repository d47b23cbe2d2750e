"""The settings of the supervised methods. Importing them does not import torch."""

from collections.abc import Collection
from dataclasses import dataclass

from ids.continual.config import EDGE_RULES
from ids.contrastive.config import POOLINGS, is_augmentation
from ids.contrastive.detectors import DETECTORS
from ids.contrastive.published import PUBLISHED, WITHOUT_RATE
from ids.errors import InputError
from ids.settings import LEFT_OUT, Settings, between, method_name, one_of, redeclared, setting


def _is_count_or_all(key: str, value: str) -> None:
    if value != "all" and not (value.isascii() and value.isdigit() and int(value) > 0):
        raise InputError(f"{key} must be `all` or a number of attacks above 0, not {value!r}")


@dataclass(frozen=True)
class SupervisedConfig(Settings):
    left_out: int = redeclared(Settings, "left_out", LEFT_OUT)
    labels: str = setting(
        "all", "how many attacks of the training flows keep their label", _is_count_or_all
    )
    target: str = setting(
        "attack",
        "what is learnt: whether a flow is an `attack`, or also its `class`",
        one_of(("attack", "class")),
    )

    @property
    def names_classes(self) -> bool:
        return self.target == "class"

    @property
    def labels_used(self) -> str:
        attacks = "1 attack" if self.labels == "1" else f"{self.labels} attacks"
        return f"benign, {attacks}" + (" by class" if self.names_classes else "")


@dataclass(frozen=True)
class TreesConfig(SupervisedConfig):
    method: str = method_name("trees")
    forest: str = setting(
        "extra-trees", "which of scikit-learn's forests", one_of(("extra-trees", "random-forest"))
    )
    trees: int = setting(100, "how many trees the forest has", between(1, 10_000))
    leaf: int = setting(1, "the fewest flows in a leaf", between(1, 10**6))

    @property
    def of_forest(self) -> tuple[str | int, ...]:
        """The settings that its trees depend on."""
        return self.forest, self.trees, self.leaf, self.labels, self.target

    @property
    def uses_graph(self) -> bool:
        return False


@dataclass(frozen=True)
class CombinedConfig(TreesConfig):
    method: str = method_name("combined")
    detector: str = setting("nearest-neighbour", "finds the novel flows", one_of(DETECTORS))
    pooling: str = setting(
        "both",
        "blends a flow's novelty with the mean of its host `pair`, its `source`, or `both`",
        one_of(POOLINGS),
    )

    @property
    def uses_graph(self) -> bool:
        return self.pooling != "none"


@dataclass(frozen=True)
class NetworkConfig(SupervisedConfig):
    augmentation: str = setting("identity", "draws the graph of each epoch", is_augmentation)
    rate: int = setting(30, "N, in percent", between(1, 100))
    epochs: int = setting(200, "full-batch steps", between(1, 10**6))
    lr: float = setting(0.005, "Adam's learning rate", between(0, 1e38, above_low=True))
    width: int = setting(64, "of each graph layer", between(1, 4096))

    def unused(self) -> Collection[str]:
        return ["rate"] if self.augmentation in WITHOUT_RATE else []


@dataclass(frozen=True)
class EGraphSAGEConfig(NetworkConfig):
    method: str = method_name("e-graphsage")
    lr: float = redeclared(NetworkConfig, "lr", 0.001)
    width: int = redeclared(NetworkConfig, "width", 128)
    depth: int = setting(2, "E-GraphSAGE layers", between(1, 8))


@dataclass(frozen=True)
class FNGNNConfig(NetworkConfig):
    method: str = method_name("fn-gnn")
    edges: str = setting("source", "the address that joins two flows", one_of(EDGE_RULES))

    def __post_init__(self) -> None:
        super().__post_init__()
        # Its flows are the nodes, so a label has to follow its flow's features through the view.
        for step in self.augmentation.split("+"):
            if step not in PUBLISHED or step == "mask-all-edges":
                raise InputError(f"fn-gnn cannot train on {step}, which leaves no flow its label")

    @property
    def uses_graph(self) -> bool:
        return self.edges != "none"
