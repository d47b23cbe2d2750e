"""A saved model of any method: it reads flows as its sweep did, scores them, and retrains."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ids.errors import Diverged, InputError
from ids.flows.options import Learnt, ReadOptions
from ids.flows.read import Data, read_flows
from ids.flows.table import FlowTable
from ids.method import METHODS, method_named
from ids.origin import Origin, origin_after
from ids.scorer import Trained
from ids.settings import between, unchecked
from ids.storage import DESCRIPTION_FILE, Stored, reporting_damage

ALERT_RATE = 0.01


@dataclass(frozen=True)
class Model:
    trained: Trained
    origin: Origin

    @classmethod
    def of(cls, stored: Stored) -> "Model":
        origin, values = dict(stored.meta.get("origin", {})), stored.meta["config"]
        if values["method"] not in METHODS:
            raise _needs_plugin("method", values["method"], origin)
        method, threshold = method_named(values["method"]), stored.meta["threshold"]
        if type(threshold) not in (int, float) or not math.isfinite(threshold):
            raise InputError(f"the threshold in {DESCRIPTION_FILE} is {threshold!r}, not a number")
        config = unchecked(method.settings, values)
        scorer = method.restore(stored.part("scorer"), config)
        return cls(Trained.restore(stored, config, scorer), origin)

    def save(self, folder: str | PathLike[str]) -> None:
        stored = self.trained.stored()
        replace(stored, meta=stored.meta | {"origin": self.origin}).write(Path(folder))

    def read(self, data: Data | FlowTable, progress: Any = None, **options: str) -> FlowTable:
        """Reads `data` with the options that the model's own flows were read with, and these."""
        if isinstance(data, FlowTable):
            return data
        learnt = self.learnt(replaced=options)
        return read_flows(data, ReadOptions(**options), progress=progress, learnt=learnt)

    def score(self, data: Data | FlowTable) -> pd.DataFrame:
        """`score` (higher is more suspicious) and `attack` (0 or 1) for every flow, in order."""
        self._require_parts(["detector"])
        scores, attack = self.trained.score(self.read(data))
        index = data.index if isinstance(data, pd.DataFrame) and len(data) == len(scores) else None
        return pd.DataFrame({"score": scores, "attack": attack.view(np.int8)}, index, copy=False)

    def drift(self, data: Data | FlowTable) -> list[dict[str, Any]]:
        """What sets these flows apart from the traffic that the model knows; empty if nothing."""
        self._require_parts(["detector"])
        table = self.read(data)
        flows = self.trained.encode(table)
        scores = self.trained.scorer.scores(flows).by_flow()
        return [asdict(change) for change in self.trained.drift(table, flows, scores)]

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """`score`, as MLflow calls it."""
        return self.score(model_input)

    def fit(self, data: Data | FlowTable, alert_rate: float = ALERT_RATE) -> "Model":
        """The same configuration, trained afresh on `data` without reading a label."""
        between(0, 0.5, above_low=True)("the alert rate", alert_rate)
        old = self.trained.config
        self._require_parts(asdict(old))
        table, seed = replace(self.read(data), labels=None), self.origin.get("seed", 0)
        try:
            trained = method_named(old.method).refit(self.trained, table, alert_rate, seed)
        except Diverged as error:
            raise InputError(f"training on {table.name} diverged: {error}") from error
        fitted = {
            "alert_rate": alert_rate,
            "flagged": float(trained.score(table)[1].mean()),
            "configuration_from": self.origin.get("fit", {}).get("configuration_from")
            or self.origin.get("dataset"),
            "changed": {k: v for k, v in asdict(trained.config).items() if v != getattr(old, k)},
        }
        return Model(trained, origin_after(self.origin, table.name, table.simulated, fit=fitted))

    def update(self, data: Data | FlowTable) -> "Model":
        """After learning `data` beside the buffer. `origin["update"]` says what was kept."""
        self._require_parts(asdict(self.trained.config))
        table = self.read(data)
        try:
            trained, report = method_named(self.trained.config.method).update(self.trained, table)
        except Diverged as error:
            raise InputError(f"training diverged: {error}") from error
        simulated = table.simulated or self.origin.get("simulated", False)
        dataset = " then ".join(report["tasks"])
        return Model(trained, origin_after(self.origin, dataset, simulated, update=report))

    def _require_parts(self, keys: Iterable[str]) -> None:
        config = self.trained.config
        for declared in (declared for declared in fields(config) if declared.name in keys):
            value = getattr(config, declared.name)
            try:
                declared.metadata["check"](declared.name, value)
            except InputError:
                raise _needs_plugin(declared.name, value, self.origin) from None

    def learnt(self, replaced: Iterable[str] = ()) -> Learnt:
        """How `read_flows` is to read flows for this model, without its options `replaced`."""
        options = ReadOptions(**self.origin.get("reading", {}) | dict.fromkeys(replaced, ""))
        space = self.trained.space
        if space.kind == "quantities":  # these are worked out from the columns of any format
            return Learnt(options=options)
        features = dict.fromkeys(name for encoder in space.encoders for name in encoder.columns)
        text = frozenset(
            name
            for encoder in space.encoders
            for name, lookup in encoder.lookups.items()
            if lookup.values.inferred_type == "string"
        )
        form = self.origin.get("format", "") if space.kind == "columns" else ""
        return Learnt(tuple(features), text, form, options)


def load_model(path: str | PathLike[str]) -> Model:
    """`path` is a model's folder, or a sweep's if that has one winner."""
    folder = Path(path)
    with suppress(OSError):
        folder = folder / "best" if (folder / "best").is_dir() else folder
        if inside := sorted(str(file.parent) for file in folder.glob(f"*/{DESCRIPTION_FILE}")):
            raise InputError(f"{path} holds several models: name one of {', '.join(inside)}")
    stored = Stored.read(folder)
    with reporting_damage(folder):
        return Model.of(stored)


_load_pyfunc = load_model  # the name that MLflow looks for


def _needs_plugin(key: str, value: object, origin: Origin) -> InputError:
    plugins = " ".join(f"--plugin {name}" for name in origin.get("plugins", []))
    return InputError(
        f"this model's {key}, {value!r}, is not built in, and a model holds no code: "
        f"add {plugins or '--plugin FILE.py'}"
    )
