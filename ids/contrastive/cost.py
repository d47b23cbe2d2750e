"""Rough memory needs, to size a trial's share of a GPU and to tell users what to expect."""

_PROCESSES = 2 * 2**30  # Ray, the driver and two warm workers, before any data


def trial_bytes(
    flows: int, features: int, hosts: int, pairs: int, width: int = 128, depth: int = 1
) -> int:
    """What one trial allocates beside the flow features, which trials on a machine share."""
    edge_indices = 2 * flows * 24
    activations = 2 * hosts * (6 * width * depth + 6 * features) * 4
    pair_sums = 2 * pairs * (features + 16) * 4
    # With their gradients, Adam's state, the best so far, and the copies that saving them makes.
    weights = 16 * (8 + 2 * (depth - 1)) * width**2 * 4
    return edge_indices + activations + pair_sums + weights


def edge_by_edge_bytes(flows: int, features: int, width: int, depth: int) -> int:
    """What autograd keeps of two views, where the encoder or the objective is not the paper's."""
    return 2 * 2 * flows * (2 * features + (6 + 4 * depth) * width) * 4


def sweep_bytes(flows: int, features: int, hosts: int, pairs: int, workers: int = 2) -> int:
    """Peak of a local sweep. Features exist twice while they are prepared, then once."""
    matrix = flows * features * 4
    training = matrix + workers * trial_bytes(flows, features, hosts, pairs)
    return _PROCESSES + max(2 * matrix, training)
