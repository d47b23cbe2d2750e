"""One configuration over a sequence of tasks, scored on all of them after each."""

from collections.abc import Iterable, Sequence

import numpy as np

from ids.continual import scores
from ids.continual.buffer import Buffer, bytes_held, flows_held, remember
from ids.continual.config import ReplayConfig
from ids.continual.data import Tasks
from ids.continual.graph import Device, FlowGraph
from ids.continual.learning import History, learn
from ids.continual.model import ReplayModel
from ids.continual.network import FNGNN, Weights, initial_weights
from ids.results import Curve, OnResult, Result, run_seeds, thinned
from ids.shelf import Shelf, made_once, own_shelf


def train(
    data: Tasks,
    config: ReplayConfig,
    seeds: Iterable[int],
    device: Device = "cpu",
    on_result: OnResult | None = None,
    keep_model: bool = False,
    shelf: Shelf | None = None,
) -> list[Result]:
    data.check(config)
    held_out = [FlowGraph(task.held_out, config.edges, device) for task in data.tasks]

    def train_seed(seed: int) -> Result:
        untrained = initial_weights(data.space.width, config.width, seed)
        weights, history = _first_task(data, untrained, config, seed, device, shelf)
        network, histories = FNGNN(weights, device), [history]
        logits = [list(map(net.logits, held_out)) for net in (FNGNN(untrained, device), network)]
        buffer: Buffer = ()
        for index, task in enumerate(data.tasks[1:], 1):
            buffer = remember(buffer, data.tasks[index - 1], network, config, seed, device)
            past = data.tasks[:index] if config.strategy == "joint" else buffer
            histories.append(learn(network, task, past, config, device))
            logits.append(list(map(network.logits, held_out)))

        metrics, curves, details = _evaluate(data, logits)
        # The buffer that the last task replayed. Only a saved model needs the one after it.
        metrics |= {"buffer_flows": flows_held(buffer, config), "buffer_bytes": bytes_held(buffer)}
        curves["loss"] = thinned(np.concatenate([h.loss for h in histories]).tolist())
        curves["alpha"] = thinned(np.concatenate([h.alpha for h in histories]).tolist())
        if not keep_model:
            return Result(seed, metrics, curves, details)
        buffer = remember(buffer, data.tasks[-1], network, config, seed, device)
        names = tuple(details["tasks"])
        model = ReplayModel(config, seed, names, data.space, network.weights(), buffer)
        return Result(seed, metrics, curves, details, model.stored())

    return run_seeds(train_seed, seeds, on_result)


def _first_task(
    data: Tasks,
    untrained: Weights,
    config: ReplayConfig,
    seed: int,
    device: Device,
    shelf: Shelf | None,
) -> tuple[Weights, History]:
    """With nothing to replay yet, trials that differ only in their buffer learn the same."""

    def learned(key: object) -> tuple[tuple[Weights, dict[str, np.ndarray]], int]:
        network = FNGNN(untrained, device)
        history = learn(network, data.tasks[0], (), config, device)
        size = sum(array.nbytes for array in (*untrained.values(), history.loss, history.alpha))
        return (network.weights(), vars(history)), size

    key = (seed, str(device), config.edges, config.epochs, config.lr, config.width)
    weights, curves = next(made_once(shelf or own_shelf(data), [key], learned))
    return weights, History(**curves)


def _evaluate(
    data: Tasks, logits: Sequence[Sequence[np.ndarray]]
) -> tuple[dict[str, float], dict[str, Curve], dict]:
    """Metrics, curves and details from the held-out logits [tasks learned][task]."""
    tested = [
        [scores.detection(z, t.attack, t.test) for z, t in zip(row, data.tasks, strict=True)]
        for row in logits
    ]
    validated = [
        scores.detection(z, task.attack, task.validation)
        for z, task in zip(logits[-1], data.tasks, strict=True)
    ]
    matrices = {
        name: np.array([[cell[name] for cell in row] for row in tested])
        for name in ("f1", "accuracy")
    }
    f1 = matrices["f1"]
    metrics = {
        "val_f1": scores.mean_over_tasks(validated)["f1"],
        **scores.mean_over_tasks(tested[-1]),
        "forgetting": scores.forgetting(f1),
        **{f"f1_task_{number}": float(score) for number, score in enumerate(f1[-1], 1)},
        "accuracy_forgetting": scores.forgetting(matrices["accuracy"]),
        "backward_transfer": scores.backward_transfer(f1),
        "forward_transfer": scores.forward_transfer(f1),
    }
    curves = {
        f"{name}_by_step/task_{number}": list(enumerate(column))
        for name, matrix in matrices.items()
        for number, column in enumerate(matrix.T.tolist(), 1)
    }
    details = {
        "tasks": [task.name for task in data.tasks],
        **{f"{name}_matrix": matrix[1:].tolist() for name, matrix in matrices.items()},
        "recall_by_class": scores.recall_by_class(data.tasks, logits[-1]),
    }
    return metrics, curves, details
