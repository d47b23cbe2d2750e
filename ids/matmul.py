"""Matrix products. Large ones on a CPU go to oneDNN, which torch ships but does not use for `@`.

`@` calls MKL, which leaves half of an AMD processor's vector width idle.
"""

import torch
from torch import Tensor

FEWEST_TERMS = 2**22  # below this, calling oneDNN costs about what it saves


def matmul(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right, plus `bias` on every row. Not for autograd."""
    if left.numel() * right.shape[-1] >= FEWEST_TERMS and _suits_onednn(left):
        # Its fused ReLU is left out, as that turns NaN into 0 and would hide a divergence.
        return torch.ops.mkldnn._linear_pointwise(left, right.mT, bias, "none", [], "")
    result = left @ right
    return result if bias is None else result.add_(bias.unsqueeze(-2))


def _suits_onednn(left: Tensor) -> bool:
    return (
        left.is_cpu
        and left.ndim == 2
        and left.dtype == torch.float32
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")  # private, so it may go
    )
