"""One shelf for all of a sweep's workers. Its values lie in Ray's object store, once a node."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from ids.shelf import LocalShelf


class _Keeper(LocalShelf):
    """Owns the values, so that they outlive the worker that made them."""

    def put(self, key: Any, value: Any, size: int) -> None:
        super().put(key, ray.put(value), size)


@dataclass(frozen=True)
class SharedShelf:
    keeper: Any  # an actor, which ends when the last of these is gone
    bytes_a_seed: int
    data: Hashable = None

    @classmethod
    def open(cls, capacity: int, seeds: int) -> "SharedShelf":
        beside_driver = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        actor = ray.remote(num_cpus=0, max_restarts=-1, label_selector=beside_driver)(_Keeper)
        return cls(actor.remote(capacity), capacity // seeds)

    def part(self, data: Hashable) -> "SharedShelf":
        return replace(self, data=data)

    def take(self, keys: Sequence[Any]) -> tuple[dict[Any, Any], Any]:
        try:
            found, wanted = ray.get(self.keeper.take.remote([(self.data, key) for key in keys]))
            values = ray.get(list(found.values()))
        except ray.exceptions.RayError:  # the keeper died; it starts again, empty
            return {}, keys[0]
        return dict(zip((key for _, key in found), values, strict=True)), wanted and wanted[1]

    def put(self, key: Any, value: Any, size: int) -> None:
        self.keeper.put.remote((self.data, key), value, size)
