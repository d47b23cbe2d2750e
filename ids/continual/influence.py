"""Influence functions (Koh and Liang, 2017), taken over the classifier's weights.

There the loss is convex and its Hessian small, so one exact solve replaces ER-GNN's iteration
of Hessian-vector products.
"""

import numpy as np
from scipy.special import expit

from ids.continual.config import ReplayConfig
from ids.continual.fast import FastFNGNN
from ids.continual.graph import Device, graph_of
from ids.dataset import Dataset

DAMPING = 0.01  # separable labels leave the Hessian nearly singular


def influence_on_validation(
    network: FastFNGNN, task: Dataset, embeddings: np.ndarray, config: ReplayConfig, device: Device
) -> np.ndarray:
    """[training flows]: the estimated rise in validation loss, were each left out."""
    held_out, labels, weights = task.held_out, task.training.labels, network.weights()
    judged = network.embeddings(graph_of(held_out.flows, config.edges, device))
    validation, influence = held_out.validation & held_out.labels.known, np.zeros(len(embeddings))
    influence[labels.known] = leave_one_out(
        np.append(weights["head"], weights["head_bias"]),
        (embeddings[labels.known], labels.attack[labels.known]),
        (judged[validation], held_out.labels.attack[validation]),
    )
    return influence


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
