"""Telling a lasting error from the loss of a worker now and then."""

from collections import defaultdict
from collections.abc import Hashable

from sweeps.planning.schedule import ATTEMPTS

_DIFFERENT_TRIALS = 3  # fewer may each have a fault of their own, and then fail alone


class WorkerError(OSError):
    """A worker, or every worker, cannot go on. The message has the cause, in one line."""


class Failures:
    """The trials whose new workers died since the last result, on GPUs and elsewhere apart."""

    def __init__(self) -> None:
        self._in_a_row: dict[bool, list[Hashable]] = defaultdict(list)

    def __contains__(self, trial: Hashable) -> bool:
        return any(trial in failed for failed in self._in_a_row.values())

    def clear(self, on_gpu: bool) -> None:
        self._in_a_row.pop(on_gpu, None)

    def is_lasting(self, on_gpu: bool, trial: Hashable) -> bool:
        """Counts one more."""
        failed = self._in_a_row[on_gpu]
        failed.append(trial)
        return len(failed) > ATTEMPTS and len(set(failed)) >= _DIFFERENT_TRIALS
