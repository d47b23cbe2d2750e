from ids.contrastive.fast import infomax
from ids.contrastive.fast.arrays import as_tensor
from ids.contrastive.fast.encoder import weights_of


def loss_and_gradients(model, positive, negative):
    """The fast path's, as tensors."""
    dtype = positive.means.dtype
    loss, gradients = infomax.loss_and_gradients(weights_of(model, dtype), positive, negative)
    return positive.means.new_zeros(()) + loss, [*map(as_tensor, gradients)]
