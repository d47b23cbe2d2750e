"""Ctrl-C and SIGTERM. Only the main thread gets them."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager


def sigterm_as_interrupt() -> AbstractContextManager[None]:
    """`ray job stop` and Slurm send SIGTERM, which should end a sweep as cleanly as Ctrl-C."""
    return _handling([signal.SIGTERM], signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """An interrupt waits for the end of the block. A library that is half imported stays broken."""
    caught = []
    both = signal.SIGINT, signal.SIGTERM
    interrupting = [each for each in both if signal.getsignal(each) is signal.default_int_handler]
    with _handling(interrupting, lambda number, _: caught.append(number)):
        yield
    if caught:
        raise KeyboardInterrupt


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[..., object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
