"""A saved replay model learns one more task, as a sweep would have it."""

from dataclasses import replace
from typing import Any

from ids.continual.buffer import Memory, flows_held, remember
from ids.continual.data import split_task
from ids.continual.fast import FastFNGNN
from ids.continual.graph import FlowGraph
from ids.continual.learning import learn
from ids.continual.scorer import ReplayScorer
from ids.dataset import Dataset
from ids.errors import InputError
from ids.evaluation.metrics import Ranking
from ids.evaluation.usual import Usual
from ids.flows.table import FlowTable
from ids.scorer import Trained

ON_TEST_FLOWS = "test flows of the new task, which were not trained on"
ON_BUFFER = "the buffered flows, which were trained on, so this overstates what is kept"


def update(old: Trained, table: FlowTable) -> tuple[Trained, dict[str, Any]]:
    """The new model, and F1 before and after."""
    before = old.scorer
    assert isinstance(before, ReplayScorer)
    if table.labels is None:
        raise InputError(f"{table.name} has no labels, and a replay model learns from them")
    if before.needs_hosts:
        table.require_hosts()
    config, split = before.config, split_task(table, before.config)
    space = old.space.extended(table, split.train, config.split_seed)
    task, network = Dataset.of(table, split, space, config), FastFNGNN(before.weights)
    learn(network, task, before.buffer, config, "cpu", before.seed)
    buffer = remember(before.buffer, task, network, config, before.seed, "cpu")
    tasks = (*before.tasks, task.name)
    after = replace(before, tasks=tasks, weights=network.weights(), buffer=buffer)

    def on_test_flows(scorer: ReplayScorer) -> float:
        return task.held_out.metrics(scorer.scores(task.held_out.flows), old.threshold)["f1"]

    def on_buffer(scorer: ReplayScorer, memory: Memory) -> float:
        logits = FastFNGNN(scorer.weights).logits(FlowGraph(memory.nodes(), config.edges))
        ranking = Ranking.of(logits[: len(memory)], memory.attack, ~memory.attack)
        return ranking.at(old.threshold)["f1"]

    tested = int((task.held_out.test & task.held_out.labels.known).sum())
    report = {
        "tasks": list(tasks),
        "new": {"task": task.name, "measured_on": ON_TEST_FLOWS, "flows": tested}
        | {"f1_before": on_test_flows(before), "f1_after": on_test_flows(after)},
        "old": [
            {"task": name, "measured_on": ON_BUFFER, "flows": len(memory)}
            | {"f1_before": on_buffer(before, memory), "f1_after": on_buffer(after, memory)}
            for name, memory in zip(before.tasks, before.buffer, strict=False)
            if isinstance(memory, Memory) and len(memory)
        ],
        "buffer_flows": flows_held(buffer, config),
    }
    earlier = (traffic.without_scores() for traffic in old.known)
    # A model that has no record of its earlier tasks would take them all for drift.
    known = (*earlier, task.known_traffic(after.scores, old.threshold)) if old.known else ()
    usual = Usual.of(task.training.flows.features, task.training.labels.benign)
    return Trained(config, space, after, old.threshold, usual or old.usual, known), report
