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

from ids.damage import check_description, try_scoring
from ids.errors import Diverged, InputError, UnknownPart
from ids.flows.options import Learnt, ReadOptions
from ids.flows.read import Data, read_flows
from ids.flows.table import FlowTable
from ids.method import method_named, method_of
from ids.origin import Origin, origin_after
from ids.positions import row_index, with_index
from ids.scorer import Trained
from ids.serving import frame_sent
from ids.settings import between, unchecked
from ids.storage import DESCRIPTION_FILE, Stored, between_saves, local_folder, reporting_damage
from ids.update import update
from ids.updating.harm import MAX_LOSS

ALERT_RATE = 0.01


@dataclass(frozen=True)
class Model:
    trained: Trained
    origin: Origin

    @classmethod
    def of(cls, stored: Stored) -> "Model":
        origin, values = dict(stored.meta.get("origin", {})), stored.meta["config"]
        try:
            method = method_named(values["method"], stored.meta["in_sequence"])
            settings = method.settings.with_parts({key: [value] for key, value in values.items()})
        except UnknownPart as error:
            raise _needs_plugin(error.kind, error.name, origin) from None
        check_description(settings, values, origin)
        threshold = stored.meta["threshold"]
        if type(threshold) not in (int, float) or not math.isfinite(threshold):
            raise InputError(f"the threshold in {DESCRIPTION_FILE} is {threshold!r}, not a number")
        config = unchecked(settings, values)
        scorer = method.restore(stored.part("scorer"), config)
        return cls(Trained.restore(stored, config, scorer), origin)

    def save(self, folder: str | PathLike[str]) -> None:
        stored = self.trained.stored()
        replace(stored, meta=stored.meta | {"origin": self.origin}).write(local_folder(folder))

    def read(self, data: Data | FlowTable, progress: Any = None, **options: str) -> FlowTable:
        """Reads `data` with the options that the model's own flows were read with, and these."""
        if isinstance(data, FlowTable):
            return data
        learnt = self.learnt(replaced=options)
        table = read_flows(data, ReadOptions(**options), progress=progress, learnt=learnt)
        return with_index(table, data)

    def score(self, data: Data | FlowTable) -> pd.DataFrame:
        """Returns `score` (higher is more suspicious) and `attack` (0 or 1), by row of `data`.

        A DataFrame gets its own index back, with no score and `attack` 0 in a row that is no flow.
        Other data gets a row for each flow, under the index that pandas gives its row.
        A model that names attack classes adds `class`.
        """
        if isinstance(data, FlowTable):
            table = data
        else:
            table = with_index(read_flows(data, learnt=self.learnt(), allow_empty=True), data)
        scores, flagged = self.verdicts(table)
        scored = pd.DataFrame({"score": scores, "attack": flagged.view(np.int8)}, copy=False)
        if (classes := self.trained.classes(table, flagged)) is not None:
            scored["class"] = classes
        return _by_row(scored, table, data).fillna({"attack": 0}).astype({"attack": np.int8})

    def embed(self, data: Data | FlowTable) -> pd.DataFrame:
        """Returns each flow's embedding, with a column for each number and the rows of `score`."""
        table = self.read(data)
        try:
            embeddings = self.trained.scorer.embeddings(self.trained.encode(table))
        except Diverged as error:
            raise InputError(f"cannot embed {table.name}: {error}") from error
        if embeddings is None:
            raise InputError(f"this {self.trained.config.method} model has no encoder")
        return _by_row(pd.DataFrame(embeddings, copy=False), table, data)

    def verdicts(self, table: FlowTable) -> tuple[np.ndarray, np.ndarray]:
        """Returns each flow's score, and whether it is flagged. The table may be empty."""
        self._require_parts(["detector"])
        if not len(table):
            return np.empty(0), np.empty(0, bool)
        try:
            return self.trained.score(table)
        except Diverged as error:
            raise InputError(f"cannot score {table.name}: {error}") from error

    def drift(self, data: Data | FlowTable) -> list[dict[str, Any]]:
        """What sets these flows apart from the traffic that the model knows; empty if nothing."""
        table = self.read(data)
        return [asdict(change) for change in self.trained.drift(table, self.verdicts(table)[1])]

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """`score`, as MLflow calls it. A client sends flows, and never the name of a file."""
        return self.score(frame_sent(model_input))

    def fit(self, data: Data | FlowTable, alert_rate: float = ALERT_RATE) -> "Model":
        """The same configuration, trained afresh on `data` without reading a label."""
        between(0, 0.5, above_low=True)("the alert rate", alert_rate)
        old = self.trained.config
        self._require_parts(asdict(old))
        table, seed = replace(self.read(data), labels=None), self.origin.get("seed", 0)
        try:
            trained = method_of(old).refit(self.trained, table, alert_rate, seed)
        except Diverged as error:
            raise InputError(f"training on {table.name} diverged: {error}") from error
        fitted = {
            "alert_rate": alert_rate,
            "flagged": float(trained.score(table)[1].mean()),
            "configuration_from": self.origin.get("fit", {}).get("configuration_from")
            or self.origin.get("dataset"),
            "changed": {k: v for k, v in asdict(trained.config).items() if v != getattr(old, k)},
        }
        return Model(trained, origin_after(self.origin, table, fit=fitted))

    def update(self, data: Data | FlowTable, max_loss: float = MAX_LOSS) -> "Model":
        """The model after learning the labels of `data`. `origin["update"]` says what was kept.

        Raises `WorseModel` if it clearly loses more than `max_loss` points of F1 on any task.
        """
        between(0, 100)("the greatest loss", max_loss)
        self._require_parts(asdict(self.trained.config))
        table = self.read(data)
        try:
            trained, report = update(self.trained, table, self.origin.get("seed", 0), max_loss)
        except Diverged as error:
            raise InputError(f"training diverged: {error}") from error
        simulated = table.simulated or self.origin.get("simulated", False)
        step = {"simulated": simulated, "update": report}
        if not report["trained"]:  # so what it was trained on, and scored there, still stands
            return Model(trained, self.origin | step)
        dataset = " then ".join(filter(None, [self.origin.get("dataset"), table.name]))
        return Model(trained, origin_after(self.origin, table, dataset=dataset, **step))

    def _require_parts(self, keys: Iterable[str]) -> None:
        config = self.trained.config
        for declared in (declared for declared in fields(config) if declared.name in keys):
            value = getattr(config, declared.name)
            try:
                declared.metadata["check"](declared.name, value)
            except UnknownPart:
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


def _by_row(by_flow: pd.DataFrame, table: FlowTable, data: Data | FlowTable) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        return by_flow.set_axis(row_index(table))
    assert table.places is not None
    by_flow = by_flow.set_axis(pd.Index(table.places.rows, np.int64))  # an index may repeat
    return by_flow.reindex(range(len(data))).set_axis(data.index)


def load_model(path: str | PathLike[str]) -> Model:
    """`path` is a model's folder, or a sweep's if that has one winner."""
    folder = local_folder(path)
    # While a sweep replaces its winner, it has no best/ for a moment.
    return between_saves(lambda: _load(folder), folder / "best")


def _load(folder: Path) -> Model:
    with suppress(OSError):
        given, folder = folder, folder / "best" if (folder / "best").is_dir() else folder
        if inside := sorted(str(file.parent) for file in folder.glob(f"*/{DESCRIPTION_FILE}")):
            raise InputError(f"{given} holds several models: name one of {', '.join(inside)}")
    stored = Stored.read(folder)
    with reporting_damage(folder):
        model = Model.of(stored)
        if not stored.as_saved:
            try_scoring(model.trained)
    return model


_load_pyfunc = load_model  # the name that MLflow looks for


def _needs_plugin(key: str, value: object, origin: Origin) -> InputError:
    plugins = " ".join(f"--plugin {name}" for name in origin.get("plugins", []))
    return InputError(
        f"this model's {key}, {value!r}, is not built in, and a model holds no code: "
        f"add {plugins or '--plugin FILE.py'}"
    )
