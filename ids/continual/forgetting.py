"""What a matrix of scores says about forgetting.

R[i][j] is the score on task j after learning i tasks: row 0 is the untrained network.
"""

import numpy as np


def forgetting(matrix: np.ndarray) -> float:
    """Points lost from each earlier task's best score before the last task, on average."""
    lost = [matrix[j + 1 : -1, j].max() - matrix[-1, j] for j in range(matrix.shape[1] - 1)]
    return 100 * float(np.mean(lost))


def backward_transfer(matrix: np.ndarray) -> float:
    """Points that each earlier task has gained since it was learned, on average."""
    return 100 * float(np.mean((matrix[-1] - matrix[1:].diagonal())[:-1]))


def forward_transfer(matrix: np.ndarray) -> float:
    """Points by which each later task, just before it is learned, beats the untrained network."""
    return 100 * float(np.mean((matrix.diagonal() - matrix[0])[1:]))
