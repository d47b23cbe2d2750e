"""What a CPU can tell of how code would run on a GPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def tensors_in(result):
    return [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: a replay runs the same operations on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    @torch.inference_mode()
    def replay(self):
        self.replays += 1
        if self.replays == 1:  # unlike a capture, recording has run the step already
            return
        for operation, args, kwargs, result in self.calls:
            fresh = operation(*args, **kwargs)
            for old, new in zip(tensors_in(result), tensors_in(fresh), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    def waits(self):
        """The operations whose result the host would have to read."""
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return [
            operation
            for operation, args, *_ in self.calls
            if tags & set(operation.tags)
            and (operation != torch.ops.aten.index.Tensor or args[1][0].dtype == torch.bool)
        ]
