"""Deep Graph Infomax without an embedding for each edge.

z_uv = W_e [h_u ; h_v] + b_e depends only on the two hosts, and the logit is linear in z. So the
mean of z is a degree-weighted mean of h, and an edge's logit is a·h_u + b·h_v + c.
"""

from collections.abc import Sequence
from itertools import chain

from ids.contrastive.fast.arrays import (
    Array,
    Outer,
    ignoring_overflow,
    joined,
    native,
    sigmoid,
)
from ids.contrastive.fast.blocks import blocks, projected, weighted_sums, where_active
from ids.contrastive.fast.encoder import backward, forward
from ids.contrastive.fast.pairs import cross_entropy
from ids.contrastive.graph import View


@ignoring_overflow
def loss_and_gradients(
    weights: Sequence[Array], positive: View, negative: View
) -> tuple[Array, list[Array | Outer]]:
    """What `DeepGraphInfomax` and autograd give, for `weights` in the order of its `parameters()`.

    Vectors are rows, [1, size]. Reshaped to [2, width], one has a row for each end of an edge.
    """
    discriminator, w_e, b_e, *layers = weights
    b_e, degrees = b_e[..., None, :], native(positive.degrees)
    row, by_end = b_e.shape, (*b_e.shape[:-2], 2, -1)
    passes, positives = forward(layers, positive, negative), len(blocks(degrees.mT))
    h_real, h_fake = passes[-1].h[:positives], passes[-1].h[positives:]

    pooled = weighted_sums(degrees, h_real).reshape(row)
    summary = sigmoid(pooled @ w_e.mT + b_e)  # s = σ(mean of z)
    probe = summary @ discriminator.mT  # an edge's logit is z · D s
    a_b, c = (probe @ w_e).reshape(by_end), probe @ b_e.mT
    fake, d_fake, d_c_fake = cross_entropy(projected(a_b, h_fake), c, negative, label=0)
    real, d_real, d_c_real = cross_entropy(projected(a_b, h_real), c, positive, label=1)

    d_a_b = (weighted_sums(d_real, h_real) + weighted_sums(d_fake, h_fake)).reshape(row)
    d_c = d_c_real + d_c_fake
    d_probe = d_a_b @ w_e.mT + d_c * b_e
    d_mean = d_probe @ discriminator * (summary - summary * summary)
    d_pooled = (d_mean @ w_e).reshape(by_end)
    d_sums = chain(
        where_active(h_real, joined([d_real, degrees], -2), joined([a_b, d_pooled], -2)),
        where_active(h_fake, d_fake, a_b),
    )
    d_w_e = Outer(joined([probe, d_mean], -2), joined([d_a_b, pooled], -2))
    d_b_e = (d_mean + probe * d_c)[..., 0, :]
    return real + fake, [Outer(d_probe, summary), d_w_e, d_b_e, *backward(passes, d_sums)]
