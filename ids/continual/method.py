"""FN-GNN as a method: it learns a sequence of tasks, beside a buffer of the earlier ones."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ids.continual.buffer import Buffer, bytes_held, flows_held, remember
from ids.continual.config import ReplayConfig
from ids.continual.data import Tasks, prepare
from ids.continual.evaluation import evaluate_stages, threshold_within
from ids.continual.fast import FastFNGNN, Weights, initial_weights
from ids.continual.learning import History, learn
from ids.continual.scorer import ReplayScorer
from ids.continual.update import after_task, on_buffer, replay_scorer
from ids.dataset import Dataset
from ids.errors import InputError
from ids.evaluation.usual import Usual
from ids.flows.table import FlowTable
from ids.method import Context, Updatable
from ids.results import Curve, Result, thinned
from ids.scorer import Scorer, Trained
from ids.shared_cache import made_once
from ids.storage import Stored
from ids.updating.harm import Comparison
from ids.updating.kept import CHECK_FLOWS, Kept
from ids.updating.samples import within


@dataclass(frozen=True)
class _Learned(ReplayScorer):
    """With what only a sweep needs. Its buffer is the one that the last task replayed."""

    earlier_weights: Sequence[Weights] = ()  # untrained, and after each task but the last
    histories: Sequence[History] = ()

    def curves(self) -> dict[str, Curve]:
        return {
            name: thinned(np.concatenate([getattr(h, name) for h in self.histories]).tolist())
            for name in ("loss", "alpha")
        }


class Replay(Updatable):
    settings = ReplayConfig

    def prepare(self, tables: Sequence[FlowTable], config: ReplayConfig, repeat: int) -> Tasks:
        return prepare(tables, config, repeat)

    def fit(
        self, training: Sequence[Dataset], config: ReplayConfig, seed: int, context: Context
    ) -> Scorer:
        device = context.device
        untrained = initial_weights(training[0].training.space.width, config.width, seed)
        weights, history = _first_task(training[0], untrained, config, seed, context)
        network, earlier, histories = FastFNGNN(weights, device), [untrained], [history]
        buffer: Buffer = ()
        for index, task in enumerate(training[1:], 1):
            earlier.append(network.weights())
            buffer = remember(buffer, training[index - 1], network, config, seed, device)
            past = training[:index] if config.strategy == "joint" else buffer
            histories.append(learn(network, task, past, config, device, seed))
        names = tuple(task.name for task in training)
        return _Learned(config, seed, names, network.weights(), buffer, device, earlier, histories)

    def shared_work(self, config: ReplayConfig) -> Sequence[Hashable]:
        return [_of_first_task(config)]

    def restore(self, stored: Stored, config: ReplayConfig) -> Scorer:
        return ReplayScorer.restore(stored, config)

    def evaluate(
        self,
        scorer: _Learned,
        data: Tasks,
        config: ReplayConfig,
        seed: int,
        unaware: Sequence[Scorer] = (),
    ) -> Result:
        buffer = scorer.buffer
        stages = [*(replace(scorer, weights=weights) for weights in scorer.earlier_weights), scorer]
        threshold = threshold_within(config.max_fpr, scorer, data.training)
        result = evaluate_stages(stages, data.training, threshold, seed)
        held = {"buffer_flows": flows_held(buffer, config), "buffer_bytes": bytes_held(buffer)}
        result = replace(
            result, metrics=result.metrics | held, curves=result.curves | scorer.curves()
        )

        def with_model() -> Result:
            network = FastFNGNN(scorer.weights, scorer.device)
            after = remember(buffer, data.training[-1], network, config, seed, scorer.device)
            last = data.training[-1].training
            usual = Usual.of(last.flows.features, last.labels.benign)
            known = tuple(task.known_traffic(scorer.scores, threshold) for task in data.training)
            saved = replace(scorer, buffer=after)
            model = Trained(config, data.space, saved, threshold, usual, known, self.kept(data, 0))
            return replace(result, model=model.stored())

        return replace(result, with_model=with_model)

    def check(self, data: Tasks, config: ReplayConfig) -> None:
        if data.missing_hosts and config.edges != "none":
            raise InputError(f"{data.missing_hosts} (edges=none does without addresses)")

    def trial_bytes(self, data: Tasks, config: ReplayConfig) -> int:
        sizes = [len(task.training.flows) for task in data.training]
        trained = sum(sizes) if config.strategy == "joint" else max(sizes)
        held_out = sum(len(task.held_out.flows) for task in data.training)
        inputs = 2 * data.space.width + 8
        # Under the last two rules a group may be a single flow, so the GCN is as large as the rest.
        layers = 6 if config.edges in ("source", "destination") else 10
        return 4 * (trained * (3 * inputs + layers * config.width) + held_out * inputs)

    def refit(self, old: Trained, table: FlowTable, alert_rate: float, seed: int) -> Trained:
        raise InputError("a replay model learns from labels: use `update`, not `fit`")

    def kept(self, data: Tasks, variant: int) -> Kept:
        return Kept(within(CHECK_FLOWS, [task.check_flows() for task in data.training]))

    def update(self, old: Trained, task: Dataset, seed: int) -> Trained:
        return replace(old, scorer=after_task(replay_scorer(old), task))

    def on_unchecked_tasks(self, old: Trained, new: Trained) -> list[Comparison]:
        return on_buffer(old, new)

    def summary(self, model: Trained) -> dict[str, Any]:
        own = replay_scorer(model)
        return {"tasks": list(own.tasks), "buffer_flows": flows_held(own.buffer, own.config)}


def _first_task(
    task: Dataset, untrained: Weights, config: ReplayConfig, seed: int, context: Context
) -> tuple[Weights, History]:
    """With nothing to replay yet, trials that differ only in their buffer learn the same."""

    def learned(key: object) -> tuple[tuple[Weights, dict[str, np.ndarray]], int]:
        network = FastFNGNN(untrained, context.device)
        history = learn(network, task, (), config, context.device)
        size = sum(array.nbytes for array in (*untrained.values(), history.loss, history.alpha))
        return (network.weights(), vars(history)), size

    key = (task.training.digest, seed, context.device, *_of_first_task(config))
    weights, curves = next(made_once(context.cache, [key], learned))
    return weights, History(**curves)


def _of_first_task(config: ReplayConfig) -> tuple[Hashable, ...]:
    """The settings that matter while the buffer is empty."""
    return config.edges, config.epochs, config.lr, config.width
