"""Python's garbage collector, which by default takes a fifth of the time of a large import."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Python's own number is 700


def collect_rarely() -> None:
    """For the processes that are ours alone: a command's and a worker's."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
