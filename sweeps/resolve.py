"""From a spec to checked settings: the study's axes, then the preset, then the user's values."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import product
from math import prod
from typing import Any

from ids.errors import InputError
from ids.flows.options import ReadOptions
from ids.settings import Settings
from sweeps import plugins
from sweeps.options import SweepOptions, options_from, refuse_unknown, setting_keys, typed
from sweeps.plugins import Plugin
from sweeps.spec import Spec
from sweeps.studies import STUDIES
from sweeps.studies.base import Method, Study

MOST_CONFIGURATIONS = 1_000_000
_SEARCH_OPTIONS = ("trials", "train_minutes", "search_seed", "finalists", "parallel")

Axis = list[dict[str, Any]]  # each point sets one setting or, for a shorthand, several


@dataclass(frozen=True)
class Resolved:
    spec: Spec  # with every default written out, so it reruns the same sweep in a later release
    study: Study
    axes: dict[str, Axis]
    options: SweepOptions
    reading: ReadOptions
    plugins: tuple[Plugin, ...]

    def configs(self) -> Iterator[Settings]:
        """The grid. Earlier axes change slowest, so neighbouring trials share cached work."""
        for points in product(*self.axes.values()):
            yield self.study.method.config(**{k: v for point in points for k, v in point.items()})


def resolve(spec: Spec) -> Resolved:
    study = STUDIES[spec.study]
    method = study.method
    if not spec.data:
        raise InputError(f"{study.name} needs DATA: a flow file, a folder or a quoted glob")
    loaded = tuple(Plugin.read(path) for path in spec.plugins)
    for plugin in loaded:
        plugins.load(plugin)
    own_keys = [key for key in setting_keys(method.config) if key != method.control_key]
    trial_keys = [*own_keys, *method.shorthands]
    refuse_unknown(spec.set, trial_keys + setting_keys(SweepOptions, ReadOptions))

    asked = {key: _axis(method, key, spec.set[key]) for key in trial_keys if key in spec.set}
    covered = [name for axis in asked.values() for name in axis[0]]
    if twice := [name for name in covered if covered.count(name) > 1]:
        raise InputError(f"{twice[0]} is set twice: by itself, and through a shorthand")
    preset = {key: [value] for key, value in method.paper.items()} if spec.preset else {}
    defaults = {f.name: [f.default] for f in fields(method.config) if f.name in own_keys}
    unsearched = {key: values for key, values in defaults.items() if key not in study.searched}
    values, axes = {key: spec.set[key] for key in asked}, dict(asked)
    for key, fallback in (*preset.items(), *study.axes.items(), *unsearched.items()):
        axis = _axis(method, key, list(fallback))
        if not axis[0].keys() & {name for other in axes.values() for name in other[0]}:
            values[key], axes[key] = list(fallback), axis
    if spec.preset and values["protocol"] != [method.paper["protocol"]]:
        raise InputError(
            f"--preset paper contradicts protocol={values['protocol'][0]}: a sweep.yaml spells out "
            "every setting, so name the study and its data instead"
        )
    if (size := prod(map(len, axes.values()))) > MOST_CONFIGURATIONS:
        raise InputError(f"these axes make {size:,} configurations: try a search instead")

    # What the study sweeps changes fastest: the trials of one heatmap share their views.
    order = sorted(axes, key=lambda key: (key in study.axes, trial_keys.index(key)))
    options = options_from(SweepOptions, spec.set)
    written = {key: _written(key, axes[key], values[key]) for key in trial_keys if key in axes}
    budget = _SEARCH_OPTIONS if study.searched else ()
    written |= {key: [getattr(options, key)] for key in ("seeds", *budget)}
    return Resolved(
        spec.model_copy(
            update={"set": written | {k: v for k, v in spec.set.items() if k not in written}}
        ),
        study,
        {key: axes[key] for key in order},
        options,
        options_from(ReadOptions, spec.set),
        loaded,
    )


def _axis(method: Method, key: str, values: list[Any]) -> Axis:
    if key not in method.shorthands:
        return [{key: value} for value in typed(method.config, key, values)]
    points = [method.shorthands[key](str(value)) for value in values]
    if not points:
        raise InputError(f"{key} has no value")
    return [{k: typed(method.config, k, [v])[0] for k, v in point.items()} for point in points]


def _written(key: str, axis: Axis, as_given: list[Any]) -> list[Any]:
    return [point[key] for point in axis] if key in axis[0] else as_given
