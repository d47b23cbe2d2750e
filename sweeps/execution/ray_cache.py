"""One cache for all of a sweep's workers. Its values lie in Ray's object store, once a node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray

from ids.shared_cache import LocalCache


class _CacheActor(LocalCache):
    """Owns the values, so that they outlive the worker that made them."""

    def put(self, key: Any, value: Any, size: int) -> None:
        super().put(key, ray.put(value), size)


@dataclass(frozen=True)
class RayCache:
    actor: Any  # which ends when the last of these is gone
    bytes_per_seed: int

    @classmethod
    def open(cls, capacity: int, seeds: int) -> "RayCache":
        beside_driver = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        remote = ray.remote(num_cpus=0, max_restarts=-1, label_selector=beside_driver)(_CacheActor)
        return cls(remote.remote(capacity), capacity // seeds)

    def take(self, keys: Sequence[Any]) -> tuple[dict[Any, Any], Any]:
        try:
            found, wanted = ray.get(self.actor.take.remote(keys))
            values = ray.get(list(found.values()))
        except ray.exceptions.RayError:  # the actor died; it starts again, empty
            return {}, keys[0]
        return dict(zip(found, values, strict=True)), wanted

    def put(self, key: Any, value: Any, size: int) -> None:
        self.actor.put.remote(key, value, size)
