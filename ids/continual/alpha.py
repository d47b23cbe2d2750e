"""α policies: how much the new task weighs in  α · loss(new) + (1 − α) · loss(buffer)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ids.errors import InputError
from ids.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Epoch:
    """What a policy may look at. It is asked only while there is something to replay."""

    new_flows: int  # the paper's T
    buffered_flows: int  # the paper's M
    past_tasks: int
    progress: float  # 0 in a task's first epoch, nearly 1 in its last
    new_loss: "Tensor"  # detached scalars; branching on them would stall a GPU
    buffer_loss: "Tensor"
    represented_flows: int = 0  # that a condensed buffer's rows stand for; else `buffered_flows`


type Policy = Callable[[Epoch], "float | Tensor"]
ALPHA_POLICIES: Registry[Policy] = Registry("α policy")


@ALPHA_POLICIES.register("paper")
def paper(epoch: Epoch) -> float:
    """α = M / (M + T): the smaller the buffer, the less the new task weighs."""
    return epoch.buffered_flows / (epoch.buffered_flows + epoch.new_flows)


@ALPHA_POLICIES.register("balanced")
def balanced(epoch: Epoch) -> float:
    return 0.5


@ALPHA_POLICIES.register("proportional")
def proportional(epoch: Epoch) -> float:
    """Every flow weighs the same."""
    return epoch.new_flows / (epoch.buffered_flows + epoch.new_flows)


@ALPHA_POLICIES.register("represented")
def represented(epoch: Epoch) -> float:
    """The buffer weighs as much as the flows that it stands for, as they do in joint training."""
    return epoch.new_flows / (epoch.represented_flows + epoch.new_flows)


@ALPHA_POLICIES.register("per-task")
def per_task(epoch: Epoch) -> float:
    """Every task weighs the same."""
    return 1 / (epoch.past_tasks + 1)


@ALPHA_POLICIES.register("adaptive")
def adaptive(epoch: Epoch) -> "Tensor":
    """Each side weighs as much as its share of the loss, so the one that lags catches up."""
    tiny = 1e-12  # two losses of zero weigh the same
    return (epoch.new_loss + tiny) / (epoch.new_loss + epoch.buffer_loss + 2 * tiny)


def alpha_policy(name: str) -> Policy:
    """The registered policy of that name, or the constant that it spells."""
    try:
        fixed = float(name)
    except ValueError:
        return ALPHA_POLICIES[name]
    if not 0 <= fixed <= 1:
        raise InputError(f"alpha must be a policy's name or between 0 and 1, not {name!r}")
    return lambda epoch: fixed
