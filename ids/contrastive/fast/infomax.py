"""Deep Graph Infomax without an embedding for each edge.

z_uv = W_e [h_u ; h_v] + b_e depends only on the two hosts, and the logit is linear in z. So the
mean of z is a degree-weighted mean of h, and an edge's logit is a·h_u + b·h_v + c.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from ids.contrastive.anomal_e import DeepGraphInfomax
from ids.contrastive.fast.blocks import times, where_active
from ids.contrastive.fast.encoder import backward, forward
from ids.contrastive.graph import View


@torch.inference_mode()
def loss_and_gradients(
    model: DeepGraphInfomax, positive: View, negative: View
) -> tuple[Tensor, list[Tensor]]:
    """What `model(positive, negative)` and autograd give, in the order of `parameters()`."""
    encoder, both = model.encoder, positive.beside(negative)
    passes = forward(encoder, both)
    head = model.discriminator, encoder.pair_weight, encoder.pair_bias.unsqueeze(-2)
    loss, d_sums, d_head = _infomax(passes[-1].h, both, positive, *head)
    return loss, d_head + backward(encoder, passes, d_sums)


def _infomax(
    h: Sequence[Tensor], both: View, positive: View, discriminator: Tensor, w_e: Tensor, b_e: Tensor
) -> tuple[Tensor, Iterable[Tensor], list[Tensor]]:
    """Mean cross-entropy of the positive edges against 1, plus that of the negative against 0.

    Returns it, and its gradients before h's ReLU and by the three weights.
    Vectors are rows, [1, size]. Reshaped to [2, width], one has a row for each end of an edge.
    """
    row, by_end = b_e.shape, (*b_e.shape[:-2], 2, -1)
    positives = positive.weights.shape[-1]  # they come first
    pooled = times(positive.degrees, h).view(row)
    summary = (pooled @ w_e.mT).add_(b_e).sigmoid_()  # s = σ(mean of z)
    probe = summary @ discriminator.mT  # an edge's logit is z · D s
    a_b, c = (probe @ w_e).view(by_end), probe @ b_e.mT
    ends = torch.cat([a_b @ block.mT for block in h], -1)
    errors = ends.gather(-1, both.pairs).sum(-2, keepdim=True).add_(c)
    errors.narrow(-1, 0, positives).neg_()
    weights = both.weights.unsqueeze(-2)
    loss = softplus(errors, threshold=40) @ weights.mT

    d_logits = errors.sigmoid_().mul_(weights)
    d_logits.narrow(-1, 0, positives).neg_()
    d_ends = ends.zero_().scatter_add_(-1, both.pairs, d_logits.expand_as(both.pairs))
    d_a_b, d_c = times(d_ends, h).view(row), d_logits.sum(-1, keepdim=True)
    d_probe = (d_a_b @ w_e.mT).addcmul_(d_c, b_e)
    d_mean = (d_probe @ discriminator).mul_(summary.addcmul(summary, summary, value=-1))
    readout = pad(positive.degrees, (0, ends.shape[-1] - positive.degrees.shape[-1]))
    d_pooled = (d_mean @ w_e).view(by_end)
    d_sums = where_active(h, torch.cat([d_ends, readout], -2), torch.cat([a_b, d_pooled], -2))
    d_w_e = torch.cat([probe, d_mean], -2).mT @ torch.cat([d_a_b, pooled], -2)
    d_b_e = d_mean.addcmul(probe, d_c).squeeze(-2)
    return loss.view(row[:-2]), d_sums, [d_probe.mT * summary, d_w_e, d_b_e]
