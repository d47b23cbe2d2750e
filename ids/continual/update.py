"""A saved replay model learns one more task, as a sweep would have it."""

from dataclasses import replace

import numpy as np

from ids.continual.buffer import Memory, remember
from ids.continual.fast import FastFNGNN
from ids.continual.graph import FlowGraph
from ids.continual.learning import learn
from ids.continual.scorer import ReplayScorer
from ids.dataset import Dataset
from ids.scorer import Trained
from ids.updating.harm import Comparison

ON_BUFFER = "the buffered flows, which were trained on, so this overstates what is kept"


def after_task(before: ReplayScorer, task: Dataset) -> ReplayScorer:
    config, network = before.config, FastFNGNN(before.weights)
    learn(network, task, before.buffer, config, "cpu", before.seed)
    buffer = remember(before.buffer, task, network, config, before.seed, "cpu")
    tasks = (*before.tasks, task.name)
    return replace(before, tasks=tasks, weights=network.weights(), buffer=buffer)


def on_buffer(old: Trained, new: Trained) -> list[Comparison]:
    """On the tasks that release 0.1 learned, of which a model has no other flows."""

    def flagged(model: Trained, memory: Memory) -> np.ndarray:
        scorer = replay_scorer(model)
        logits = FastFNGNN(scorer.weights).logits(FlowGraph(memory.nodes(), scorer.config.edges))
        return logits[: len(memory)] > model.threshold

    before = replay_scorer(old)
    unchecked = len(before.tasks) - sum(len(sample.tasks) for sample in old.kept.checks)
    return [
        Comparison(name, ON_BUFFER, memory.attack, flagged(old, memory), flagged(new, memory))
        for name, memory in zip(before.tasks[:unchecked], before.buffer, strict=False)
        if isinstance(memory, Memory) and len(memory)
    ]


def replay_scorer(model: Trained) -> ReplayScorer:
    assert isinstance(model.scorer, ReplayScorer)
    return model.scorer
