"""A trained FN-GNN with its buffer: it scores new flows, and goes on learning."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ids.continual.buffer import Buffer, Memory, flows_held, remember
from ids.continual.config import ReplayConfig
from ids.continual.data import Task, split_task
from ids.continual.graph import Device, FlowGraph
from ids.continual.learning import learn
from ids.continual.network import FNGNN, Weights
from ids.continual.nodes import Nodes
from ids.continual.scores import THRESHOLD, detection
from ids.continual.space import FeatureSpace
from ids.errors import InputError
from ids.flows.blocks import in_blocks
from ids.flows.table import FlowTable
from ids.storage import Stored, restored_settings

KIND = "replay"
# A smaller file is repeated to this size: the network takes a flow without neighbours for one of
# a quiet host, and in a file of a few flows none has any.
SMALL_GRAPH = 200
ON_TEST_FLOWS = "test flows of the new task, which were not trained on"
ON_BUFFER = "the buffered flows, which were trained on, so this overstates what is kept"


@dataclass(frozen=True)
class ReplayModel:
    config: ReplayConfig
    seed: int
    tasks: tuple[str, ...]  # the names of those learned, in order
    space: FeatureSpace
    weights: Weights
    buffer: Buffer

    def score(self, table: FlowTable, device: Device = "cpu") -> tuple[np.ndarray, np.ndarray]:
        """Every flow's attack logit and verdict, in input order. The table forms one graph."""
        self._check(table)
        nodes = Nodes.of(table, in_blocks(self.space.transform, table))
        if len(nodes) < SMALL_GRAPH and self.config.edges != "none":
            nodes = replace(nodes, copies=nodes.copies * (SMALL_GRAPH / len(nodes)))
        logits = FNGNN(self.weights, device).logits(FlowGraph(nodes, self.config.edges, device))
        return logits, logits > THRESHOLD

    def update(
        self, table: FlowTable, device: Device = "cpu"
    ) -> tuple["ReplayModel", dict[str, Any]]:
        """Learns one more task as a sweep would. Returns the new model, and F1 before and after."""
        self._check(table)
        config, split = self.config, split_task(table, self.config)
        space = self.space.extended(table, split.train, config.split_seed)
        task = Task.of(table, split, space)
        before, network = FNGNN(self.weights, device), FNGNN(self.weights, device)
        learn(network, task, self.buffer, config, device)
        buffer = remember(self.buffer, task, network, config, self.seed, device)

        def change(nodes: Nodes, attack: np.ndarray, counted: np.ndarray) -> dict[str, float]:
            graph = FlowGraph(nodes, config.edges, device)
            old, new = (
                detection(net.logits(graph)[: len(attack)], attack, counted)["f1"]
                for net in (before, network)
            )
            return {"flows": int(counted.sum()), "f1_before": old, "f1_after": new}

        report = {
            "new": {"task": task.name, "measured_on": ON_TEST_FLOWS}
            | change(task.held_out, task.attack, task.test),
            "old": [
                {"task": name, "measured_on": ON_BUFFER}
                | change(memory.nodes(), memory.attack, np.ones(len(memory), bool))
                for name, memory in zip(self.tasks, self.buffer, strict=False)
                if len(memory)
            ],
            "buffer_flows": flows_held(buffer, config),
        }
        learned = (*self.tasks, task.name)
        updated = replace(
            self, tasks=learned, space=space, weights=network.weights(), buffer=buffer
        )
        return updated, report

    def _check(self, table: FlowTable) -> None:
        if not len(table):
            raise InputError(f"{table.name} has no flows")
        if self.config.edges != "none":
            table.require_hosts()

    def stored(self) -> Stored:
        memories = {str(i): Stored({}, memory.arrays()) for i, memory in enumerate(self.buffer)}
        meta = {"kind": KIND, "config": asdict(self.config), "seed": self.seed}
        return Stored(meta | {"tasks": list(self.tasks)}).including(
            space=self.space.stored(),
            network=Stored({}, self.weights),
            buffer=Stored().including(**memories),
        )

    @classmethod
    def restore(cls, stored: Stored) -> "ReplayModel":
        meta = stored.meta
        if meta.get("kind") != KIND:
            raise InputError(f"this is a {meta.get('kind')} model, not a {KIND} model")
        buffer = stored.part("buffer")
        return cls(
            restored_settings(ReplayConfig, meta["config"]),
            meta["seed"],
            tuple(meta["tasks"]),
            FeatureSpace.restore(stored.part("space")),
            stored.part("network").arrays,
            tuple(Memory(**buffer.part(str(i)).arrays) for i in range(len(buffer.meta))),
        )
