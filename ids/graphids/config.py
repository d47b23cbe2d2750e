"""The settings of GraphIDS. Importing them does not import torch."""

from dataclasses import dataclass

from ids.settings import Settings, between, method_name, setting


@dataclass(frozen=True)
class GraphIDSConfig(Settings):
    method: str = method_name("graphids")
    epochs: int = setting(16, "passes over the benign training flows", between(1, 10**6))
    lr: float = setting(0.001, "AdamW's learning rate", between(0, 1e38, above_low=True))
    width: int = setting(64, "of a flow's embedding", between(1, 4096))
    dropout: float = setting(0.5, "of the embeddings, in training", between(0, 0.99))
    window: int = setting(128, "flows that the Transformer reads at once", between(2, 2048))
    batch: int = setting(1024, "flows in a step", between(1, 10**6))

    @property
    def learns_attacks(self) -> bool:
        return False
