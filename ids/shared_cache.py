"""Work that several trials need, done once. A key fixes its value, so a miss costs only time."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import psutil

MOST_BYTES = 4 * 2**30
_MEMORY = psutil.virtual_memory().total


class SharedCache(Protocol):
    """A sweep's workers all get the same one, so a key must name its data too.

    Keep to built-in types and arrays: a class of ours would make its actor import torch.
    """

    @property
    def bytes_per_seed(self) -> int:
        """The room for what the trials of one seed share."""

    def take(self, keys: Sequence[Any]) -> tuple[dict[Any, Any], Any]:
        """The values that are there; and, if the first is not, a key for the caller to make."""
        ...

    def put(self, key: Any, value: Any, size: int) -> None: ...


class LocalCache:
    """Beyond `capacity` bytes, the values that were taken longest ago go."""

    def __init__(self, capacity: int, seeds: int = 5) -> None:
        self.bytes_per_seed = capacity // seeds
        self._room = capacity
        self._held: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._begun: set[Hashable] = set()

    def take(self, keys: Sequence[Any]) -> tuple[dict[Any, Any], Any]:
        found = {key: self._held[key][0] for key in keys if key in self._held}
        for key in found:
            self._held.move_to_end(key)
        if keys[0] in found:
            return found, None
        # Nobody waits: whoever began a value may be dead. The caller makes a later one meanwhile.
        wanted = next((key for key in keys if key not in found and key not in self._begun), keys[0])
        self._begun.add(wanted)
        return found, wanted

    def put(self, key: Any, value: Any, size: int) -> None:
        self._begun.discard(key)
        if key not in self._held:
            self._held[key] = value, size
            self._room -= size
        while self._room < 0:
            self._room += self._held.popitem(last=False)[1][1]


_own_caches: WeakKeyDictionary[object, SharedCache] = WeakKeyDictionary()


def own_cache(data: object) -> SharedCache:
    """This process's, which lasts as long as `data` does."""
    capacity = min(MOST_BYTES, _MEMORY // 8)
    return _own_caches.setdefault(data, LocalCache(capacity))


def made_once[Key: Hashable, Value](
    cache: SharedCache, keys: Sequence[Key], make: Callable[[Key], tuple[Value, int]]
) -> Iterator[Value]:
    """The keys' values in order. `make` returns one that the cache lacks, and its bytes."""
    values: dict[Key, Value] = {}
    for place, key in enumerate(keys):
        while key not in values:
            found, wanted = cache.take([later for later in keys[place:] if later not in values])
            values |= found
            if wanted is not None:
                values[wanted], size = make(wanted)
                cache.put(wanted, values[wanted], size)
        yield values.pop(key)
