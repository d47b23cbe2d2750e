"""Influence functions (Koh and Liang, 2017), taken over the classifier's weights.

There the loss is convex and its Hessian small, so one exact solve replaces ER-GNN's iteration
of Hessian-vector products.
"""

import numpy as np
from scipy.special import expit

from ids.continual.config import ReplayConfig
from ids.continual.data import Task
from ids.continual.graph import Device, FlowGraph
from ids.continual.network import FNGNN

DAMPING = 0.01  # separable labels leave the Hessian nearly singular


def influence_on_validation(
    network: FNGNN, task: Task, embeddings: np.ndarray, config: ReplayConfig, device: Device
) -> np.ndarray:
    """[training flows]: the estimated rise in validation loss, were each left out."""
    held_out = network.embeddings(FlowGraph(task.held_out, config.edges, device))
    weights = network.weights()
    return leave_one_out(
        np.append(weights["head"], weights["head_bias"]),
        (embeddings, task.train_attack),
        (held_out[task.validation], task.attack[task.validation]),
    )


def leave_one_out(
    weights: np.ndarray,
    train: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """∇L(validation)ᵀ H⁻¹ ∇L(flow) / flows, for logistic regression on (inputs, labels)."""
    x, x_val = (
        np.column_stack([inputs, np.ones(len(inputs))]) for inputs, _ in (train, validation)
    )
    p = expit(x @ weights)
    hessian = (x.T * (p * (1 - p))) @ x / len(x) + DAMPING * np.eye(len(weights))
    validation_gradient = (expit(x_val @ weights) - validation[1]) @ x_val / len(x_val)
    return (p - train[1]) * (x @ np.linalg.solve(hessian, validation_gradient)) / len(x)
