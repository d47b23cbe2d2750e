"""A step as one CUDA graph, where launching its many small kernels takes longer than they do."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ids.errors import in_one_line

_log = logging.getLogger(__name__)
WARM_UP_CALLS = 3  # libraries set themselves up in these, which a capture would not allow


class Captured:
    """Calls `step`, whose inputs must keep their shapes and whose state must change in place.

    The result is overwritten by the next call. If the capture fails, `step` is called plainly.
    """

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self._step = step
        self._calls = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            return self._warm_up(*inputs)
        if self._calls == WARM_UP_CALLS + 1:
            self._graph = self._capture(*inputs)
        if self._graph is None:
            return self._step(*inputs)
        for captured, given in zip(self._inputs, inputs, strict=True):
            captured.copy_(given)
        self._graph.replay()
        return self._output

    def _capture(self, *inputs: Tensor) -> torch.cuda.CUDAGraph | None:
        """A capture runs no kernel, so one that fails has changed no state."""
        self._inputs = [part.clone() for part in inputs]
        try:
            graph = torch.cuda.CUDAGraph()
            with (
                torch.cuda.stream(torch.cuda.current_stream()),  # a failure would leave the other
                torch.cuda.graph(graph, stream=_stream(), capture_error_mode="thread_local"),
            ):
                self._output = self._step(*self._inputs)
        except RuntimeError as error:
            _log.warning("a CUDA graph failed, so plain steps are taken: %s", in_one_line(error))
            return None
        return graph

    def _warm_up(self, *inputs: Tensor) -> Tensor:
        main, side = torch.cuda.current_stream(), _stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            output = self._step(*inputs)
        main.wait_stream(side)
        return output


def _stream() -> torch.cuda.Stream:
    return _stream_of(torch.cuda.current_device())


_stream_of = cache(lambda gpu: torch.cuda.Stream(gpu))  # cuBLAS keeps memory for every stream
