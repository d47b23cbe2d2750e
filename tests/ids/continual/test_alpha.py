from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ids.continual.alpha import ALPHA_POLICIES, Epoch, alpha_policy
from ids.continual.buffer import remember
from ids.continual.fast import FastFNGNN, initial_weights
from ids.continual.graph import FlowGraph
from ids.continual.learning import Objective
from ids.continual.nodes import Nodes
from ids.errors import InputError
from ids.training import train


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("paper", 0.2),
        ("proportional", 0.8),
        ("represented", 0.1),
        ("balanced", 0.5),
        ("per-task", 0.25),
        ("adaptive", 0.9),
        ("0.3", 0.3),
    ],
)
def test_each_policy_on_800_new_and_200_buffered_flows(policy, expected):
    epoch = Epoch(800, 200, 3, 0.0, torch.tensor(0.9), torch.tensor(0.1), represented_flows=7200)
    assert float(alpha_policy(policy)(epoch)) == pytest.approx(expected)


def losses(network, nodes, attack):
    logits = network(FlowGraph(nodes, "source"))[: len(attack)]
    return cross_entropy(logits, torch.tensor(attack).float(), reduction="none").detach().numpy()


@pytest.fixture
def second_task(two_tasks, quick):
    """A network, the task it is about to learn, and its memory of the first."""
    network = FastFNGNN(initial_weights(two_tasks.space.width, quick.width, 0))
    first, second = two_tasks.training
    return network, second, remember((), first, network, quick, 0, "cpu")


def test_the_papers_small_alpha_weighs_the_new_task(second_task, quick):
    network, task, buffer = second_task
    new = losses(network, Nodes.of(task.training.flows), task.training.labels.attack).mean()
    old = losses(network, buffer[0].nodes(), buffer[0].attack).mean()
    expected = 40 / (40 + len(task.training.flows))

    loss, alpha = Objective(task, buffer, quick, "cpu")(network, 0)
    assert alpha == expected
    assert abs(new - old) > 0.01
    assert loss.item() == pytest.approx(expected * new + (1 - expected) * old, rel=1e-5)


def test_joint_training_is_the_mean_loss_of_all_flows(second_task, two_tasks, quick):
    network, task, _ = second_task
    pooled = np.hstack(
        [
            losses(network, Nodes.of(t.training.flows), t.training.labels.attack)
            for t in two_tasks.training
        ]
    )
    objective = Objective(task, two_tasks.training[:1], replace(quick, strategy="joint"), "cpu")
    assert objective(network, 0)[0].item() == pytest.approx(pooled.mean(), rel=1e-5)


def test_distillation_adds_the_squared_drift_of_the_buffers_logits(second_task, quick):
    network, task, buffer = second_task
    with torch.no_grad():
        network.head_bias += 3
    plain, distilled = (
        Objective(task, buffer, replace(quick, alpha="0.75", distillation=d), "cpu")(network, 0)[0]
        for d in (0, 2)
    )
    assert (distilled - plain).item() == pytest.approx(0.25 * 2 * 3**2, rel=1e-4)


def test_a_users_policy_is_asked_every_epoch_and_held_to_its_range(two_tasks, quick, monkeypatch):
    monkeypatch.setitem(ALPHA_POLICIES, "ramp", lambda epoch: epoch.progress)
    monkeypatch.setitem(ALPHA_POLICIES, "eager", lambda epoch: 1.5)
    (result,) = train(two_tasks, replace(quick, alpha="ramp"), [0])
    np.testing.assert_allclose(
        [alpha for _, alpha in result.curves["alpha"]], [1] * 15 + list(np.arange(15) / 15)
    )
    with pytest.raises(InputError, match="'eager' must return a number between 0 and 1"):
        train(two_tasks, replace(quick, alpha="eager"), [0])
