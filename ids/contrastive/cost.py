"""Rough memory needs, to size a trial's share of a GPU and to tell users what to expect."""

_PROCESSES = 2 * 2**30  # Ray, the driver and two warm workers, before any data


def trial_bytes(flows: int, features: int, hosts: int, pairs: int, width: int = 128) -> int:
    """What one trial allocates beside the flow features, which trials on a machine share."""
    edge_indices = 2 * flows * 24
    activations = 2 * hosts * (6 * width + 6 * features) * 4
    pair_sums = 2 * pairs * (features + 16) * 4
    weights = 5 * 8 * width**2 * 4  # with their gradients, Adam's state and the best so far
    return edge_indices + activations + pair_sums + weights


def sweep_bytes(flows: int, features: int, hosts: int, pairs: int, workers: int = 2) -> int:
    """Peak of a local sweep. Features exist twice while they are prepared, then once."""
    matrix = flows * features * 4
    training = matrix + workers * trial_bytes(flows, features, hosts, pairs)
    return _PROCESSES + max(2 * matrix, training)
