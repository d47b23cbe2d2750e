"""From a spec to checked settings: the study's axes, then the preset, then the user's values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import product
from math import prod
from typing import Any

from ids.errors import InputError
from ids.flows.options import ReadOptions
from ids.settings import Settings
from sweeps.spec import plugins
from sweeps.spec.options import (
    SweepOptions,
    for_method,
    of_method,
    options_from,
    plain_key,
    refuse_unknown,
    setting_keys,
    typed,
)
from sweeps.spec.plugins import Plugin
from sweeps.spec.spec import Spec
from sweeps.spec.study import STUDIES, Study

MOST_CONFIGURATIONS = 100_000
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
    methods: dict[str, type[Settings]] = field(repr=False)  # the study's own first

    def config(self, values: Mapping[str, Any]) -> Settings:
        """Of the method that `values` name. It is given the settings that it declares."""
        kind = self.methods[method := values["method"]]
        values = {**values, **of_method(values, method)}
        return kind(**{key: values[key] for key in setting_keys(kind) if key in values})

    def baseline(self, config: Settings) -> Settings:
        """What `config` is compared with."""
        if self.study.baseline is None:
            return next(self.configs())
        return self.study.baseline(self.of_own_method(config))

    def configs(self) -> Iterator[Settings]:
        """The grid. Earlier axes change slowest, so neighbouring trials share cached work."""
        for points in product(*self.axes.values()):
            yield self.config({k: v for point in points for k, v in point.items()})

    def of_own_method(self, config: Settings) -> Settings:
        """What the study makes the baseline and the controls of `config` from."""
        if config.method == self.study.method or self.study.baseline is None:
            return config
        # What holds for the other method alone, such as its own default, is not passed on.
        alone = of_method(self.axes, config.method)
        shared = {key: value for key, value in vars(config).items() if key not in alone}
        start = starting_point(self.study, self.spec)
        return self.config(start | shared | {"method": self.study.method})


def starting_point(study: Study, spec: Spec) -> dict[str, Any]:
    """The default settings, as far as a resolved spec allows. A search always confirms them."""
    start = dict(vars(study.settings()))
    given: dict[str, list[Any]] = dict(spec.set)
    for key, expand in study.shorthands.items():
        if points := [expand(str(value)) for value in given.pop(key, ())]:
            start |= next((point for point in points if point.items() <= start.items()), points[0])
    return start | {k: v[0] for k, v in given.items() if k in start and start[k] not in v}


def resolve(spec: Spec) -> Resolved:
    study = STUDIES[spec.study]
    if not spec.data:
        raise InputError(f"{study.name} needs DATA: a flow file, a folder or a quoted glob")
    loaded = tuple(Plugin.read(path) for path in spec.plugins)
    for plugin in loaded:
        plugins.load(plugin)
    methods = _methods(study, spec)
    spec = _without_absent_methods(study, spec, methods)
    owners = {key: kind for kind in reversed(methods.values()) for key in setting_keys(kind)}
    own_keys = [
        key for key in dict.fromkeys(setting_keys(*methods.values())) if key != study.control_key
    ]
    if clashing := [key for key in setting_keys(SweepOptions, ReadOptions) if key in owners]:
        raise InputError(f"{clashing[0]} is a setting of the sweep: a plug-in needs another name")
    scoped = {
        for_method(name, own.name): kind
        for name, kind in methods.items()
        for own in fields(kind)
        if own.name in own_keys and own.name != "method" and own.metadata["scope"] != "sweep"
    }
    trial_keys, owners = [*own_keys, *scoped, *study.shorthands], owners | scoped
    refuse_unknown(spec.set, trial_keys + setting_keys(SweepOptions, ReadOptions))

    asked = {key: _axis(study, owners, key, spec.set[key]) for key in trial_keys if key in spec.set}
    covered = [name for axis in asked.values() for name in axis[0]]
    if twice := [name for name in covered if covered.count(name) > 1]:
        raise InputError(f"{twice[0]} is set twice: by itself, and through a shorthand")
    preset = {key: [value] for key, value in study.paper.items()} if spec.preset else {}
    defaults = {key: [getattr(owners[key], plain_key(key))] for key in (*own_keys, *scoped)}
    # A plain key has the default of the first method that declares it, and others keep their own.
    unsearched = {
        key: values
        for key, values in defaults.items()
        if plain_key(key) not in study.searched
        and (key in own_keys or values != defaults[plain_key(key)])
    }
    values, axes = {key: spec.set[key] for key in asked}, dict(asked)
    for key, fallback in (*preset.items(), *study.axes.items(), *unsearched.items()):
        if key not in owners.keys() | study.shorthands or (
            key in scoped and plain_key(key) in asked
        ):
            continue  # its method is not in this sweep, or the user has set it for all methods
        axis = _axis(study, owners, key, list(fallback))
        if not axis[0].keys() & {name for other in axes.values() for name in other[0]}:
            values[key], axes[key] = list(fallback), axis
    if spec.preset and values["protocol"] != [study.paper["protocol"]]:
        raise InputError(
            f"--preset paper contradicts protocol={values['protocol'][0]}: a sweep.yaml spells out "
            "every setting, so name the study and its data instead"
        )
    if (size := prod(map(len, axes.values()))) > MOST_CONFIGURATIONS:
        raise InputError(
            f"these axes make {size:,} configurations, and a sweep takes at most "
            f"{MOST_CONFIGURATIONS:,}: try a search instead"
        )

    # What the study sweeps changes fastest: the trials of one heatmap share their views.
    order = sorted(axes, key=lambda key: (key in study.axes, trial_keys.index(key)))
    options = options_from(SweepOptions, {k: [v] for k, v in study.options.items()} | spec.set)
    if (splits := axes["splits"][0]["splits"]) > 1:
        if "seeds" in spec.set and options.seeds != splits:
            raise InputError(f"each of splits={splits} has one seed, so leave `seeds` out")
        options = replace(options, seeds=splits)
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
        methods,
    )


def _methods(study: Study, spec: Spec) -> dict[str, type[Settings]]:
    methods = {study.method: study.settings}
    for name in map(str, spec.set.get("method", study.axes.get("method", ()))):
        methods[name] = methods.get(name) or study.rivals.get(name) or _settings_of(name, study)
    return {name: _with_parts(name, kind, spec) for name, kind in methods.items()}


def _with_parts(method: str, kind: type[Settings], spec: Spec) -> type[Settings]:
    alone = of_method(spec.set, method)
    given = {key: [*spec.set.get(key, ()), *alone.get(key, ())] for key in setting_keys(kind)}
    return kind.with_parts(given)


def _without_absent_methods(study: Study, spec: Spec, methods: dict[str, type[Settings]]) -> Spec:
    """A sweep.yaml spells out the settings of all its methods, and may be run with fewer."""
    kept, declared = dict(spec.set), setting_keys(*methods.values())
    for name in sorted(study.rivals.keys() - methods.keys()):
        for key in setting_keys(_with_parts(name, study.rivals[name], spec)):
            for own in {for_method(name, key), key}.difference(declared):
                if len(kept.pop(own, ())) > 1:
                    raise InputError(f"{own} is a setting of {name}, which this sweep does not run")
    return spec.model_copy(update={"set": kept})


def _settings_of(method: str, study: Study) -> type[Settings]:
    from ids.method import METHODS, SEQUENCE_METHODS, method_named  # a method imports torch

    if study.settings.in_sequence and method in METHODS.keys() - SEQUENCE_METHODS.keys():
        raise InputError(f"{method} learns one dataset, so it cannot join {study.name}")
    return method_named(method, study.settings.in_sequence).settings


def _axis(study: Study, owners: dict[str, type[Settings]], key: str, values: list[Any]) -> Axis:
    if key not in study.shorthands:
        return [{key: value} for value in typed(owners[key], plain_key(key), values)]
    points = [study.shorthands[key](str(value)) for value in values]
    if not points:
        raise InputError(f"{key} has no value")
    return [{k: typed(owners[k], k, [v])[0] for k, v in point.items()} for point in points]


def _written(key: str, axis: Axis, as_given: list[Any]) -> list[Any]:
    return [point[key] for point in axis] if key in axis[0] else as_given
