"""A PyTorch module's weights: drawing them from a seed, and storing them as plain arrays."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ids.seeding import derive_seed
from ids.storage import Stored


@contextmanager
def seeded(seed: int, purpose: str, device: torch.device | str = "cpu") -> Iterator[None]:
    """For modules that draw from torch's global generators, which are put back afterwards."""
    gpus = [torch.device(device)] if torch.device(device).type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(derive_seed(seed, purpose))
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(derive_seed(seed, purpose))
        yield


def stored_weights(module: nn.Module) -> Stored:
    return Stored(arrays={name: w.cpu().numpy() for name, w in module.state_dict().items()})


def with_weights[Module: nn.Module](module: Module, stored: Stored) -> Module:
    module.load_state_dict({k: torch.tensor(w) for k, w in stored.arrays.items()}, assign=True)
    return module
