"""Finding what is wrong with an edited model as it loads, and not where that happens to be used."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from ids.errors import InputError, UnknownPart
from ids.flows.encoded import Flows
from ids.flows.options import ReadOptions
from ids.flows.table import Column, FlowTable
from ids.origin import Origin
from ids.scorer import Trained
from ids.settings import Settings
from ids.storage import DESCRIPTION_FILE

_ORIGIN_KINDS = {"reading": {}, "format": "", "plugins": [], "seed": 0, "fit": {}}


def check_description(settings: type[Settings], values: dict[str, Any], origin: Origin) -> None:
    """Raises InputError for a value of the wrong kind, or out of its range."""
    try:
        for declared in fields(settings):
            value = values.get(declared.name, declared.default)
            _require_kind(declared.name, value, declared.default)
            with suppress(UnknownPart):  # it is asked for when it is needed
                declared.metadata["check"](declared.name, value)
        for key, example in _ORIGIN_KINDS.items():
            _require_kind(key, origin.get(key, example), example)
        ReadOptions(**origin.get("reading", {}))
    except InputError as error:
        raise InputError(f"{DESCRIPTION_FILE} is damaged: {error}") from error


def _require_kind(key: str, value: object, example: object) -> None:
    if not isinstance(value, (int, float) if isinstance(example, float) else type(example)):
        raise InputError(f"{key} cannot be {value!r:.40}")


def try_scoring(trained: Trained) -> None:
    """Scores one made-up flow, which fails if the description no longer fits the weights."""
    space = trained.space
    if max(encoder.width for encoder in space.encoders) > space.width:
        raise ValueError("the features are wider than their space")
    for encoder in space.encoders:
        features: dict[str, Column] = {name: np.zeros(1, np.float32) for name in encoder.columns}
        for name, lookup in encoder.lookups.items():
            if len(set(lookup.values)) != len(lookup.outputs) - 1:
                raise ValueError(f"the values of {name} are not those that were learnt")
            features[name] = pd.Categorical([""])
        if not all(isinstance(name, str) for name in features):
            raise TypeError("a column's name is not text")
        encoder.transform(FlowTable("", "", "", features, frozenset(), None, None))
    flow = Flows.of(np.zeros((1, space.width), np.float32), np.zeros(1, int), np.ones(1, int))
    with suppress(UnknownPart):
        trained.scorer.scores(flow)
