"""A method is a trainer and its comparisons. A study says what to try with it, and what to show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from ids.flows.table import FlowTable
from ids.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sweeps.plan import Job, Planner
    from sweeps.results import Results


class Prepared(Protocol):
    """A trainer's data: NumPy arrays, so that a machine's workers share one copy."""

    def check(self, config: Any) -> None:
        """Raises InputError if `config` cannot run on this data."""

    def trial_bytes(self, config: Any) -> int: ...

    def seeds_at_once(self, config: Any) -> int:
        """How many the trainer would rather be given together, on a GPU."""


@dataclass(frozen=True)
class Effect:
    """The column that compares a result's F1 with its baseline's at the same seed."""

    column: str
    unit: str
    of: Callable[[Any, Any], Any]  # (F1, the baseline's F1), as numbers or as arrays


@dataclass(frozen=True)
class Method:
    config: type[Settings]
    trainer: str  # "module:function", since only workers need to import it
    prepare: Callable[[Sequence[FlowTable], Any], Prepared]
    in_sequence: bool  # whether the DATA are the tasks of one dataset, or a dataset each
    baseline: Callable[[Any], Settings]  # what a candidate is compared with; it is always run
    controls: Callable[[Any], list[Settings]]  # what else is run beside a candidate
    effect: Effect
    headline: tuple[str, ...]  # the settings that name a trial even if they do not vary
    control_key: str  # the setting that names a control; users cannot set it
    paper: Mapping[str, Any]  # the settings of `--preset paper`
    paper_leaks: str  # what that protocol gives away
    columns: tuple[str, ...]  # of the summary, for the terminal
    # Keys such as `pair`, each value of which stands for several settings.
    shorthands: Mapping[str, Callable[[str], dict[str, Any]]] = field(default_factory=dict)


def _grid(planner: "Planner") -> Iterator["Job | None"]:
    return planner.grid()


@dataclass(frozen=True)
class Study:
    name: str
    method: Method
    axes: Mapping[str, Sequence[Any]]  # swept unless the user sets them
    figures: Callable[["Results"], dict[str, "Figure"]]  # by file name, the main one first
    # Plain sentences about one dataset, to follow the verdict that every study gets.
    findings: Callable[["Results", str], list[str]]
    plan: Callable[["Planner"], Iterator["Job | None"]] = _grid
    # The values that the plan chooses among, for each setting that the user does not set.
    searched: Mapping[str, Sequence[Any]] = field(default_factory=dict)
