"""A study says what to run. What to show of it is a `report.presentation.Presentation`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ids.registry import Registry
from ids.settings import Settings

Space = Mapping[str, Sequence[Any]]  # the values of each setting


@dataclass(frozen=True)
class Effect:
    """The column that compares a result's F1 with its baseline's at the same seed."""

    column: str
    unit: str
    of: Callable[[Any, Any], Any]  # (F1, the baseline's F1), as numbers or as arrays
    metric: str = "f1"  # which F1 that is


@dataclass(frozen=True)
class Search:
    space: Space  # for each setting that the user does not set
    # Of the configurations that compute the same, the one that stands for all.
    plainest: Callable[[Any], Settings] = lambda config: config
    # A setting to minimise as well. Each of its values then has its own race and its own finalist.
    cost: str | None = None
    # The best of each value of this reaches the final, so that they can be compared.
    side: Callable[[Any], Hashable] = lambda config: None
    at_random: bool = False  # for comparison: without Optuna's model


@dataclass(frozen=True)
class Study:
    name: str
    settings: type[Settings]  # of its own method, which the baseline and the controls use
    axes: Space  # swept unless the user sets them
    # What a candidate is compared with; it is always run. Without one, the first configuration.
    baseline: Callable[[Any], Settings] | None
    controls: Callable[[Any], list[Settings]]  # what else is run beside a candidate
    effect: Effect
    headline: tuple[str, ...]  # the settings that name a trial even if they do not vary
    control_key: str  # the setting that names a control; users cannot set it
    paper: Mapping[str, Any]  # the settings of `--preset paper`
    # Keys such as `pair`, each value of which stands for several settings.
    shorthands: Mapping[str, Callable[[str], dict[str, Any]]] = field(default_factory=dict)
    search: Search | None = None  # without one, the whole grid is run
    # The settings of its other methods, which a report needs without importing torch.
    rivals: Mapping[str, type[Settings]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # its own defaults of `SweepOptions`

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def searched(self) -> Space:
        return self.search.space if self.search else {}


STUDIES: Registry[Study] = Registry("study")  # filled by importing `sweeps.methods`
