"""A saved model of either method: it reads flows as its sweep did, scores them, and retrains."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ids.errors import Diverged, InputError
from ids.flows.encode import FeatureEncoder
from ids.flows.options import ReadOptions, listed
from ids.flows.read import Data, read_flows
from ids.flows.table import FlowTable
from ids.settings import between
from ids.storage import DESCRIPTION_FILE, Stored

if TYPE_CHECKING:
    from ids.continual.model import ReplayModel
    from ids.contrastive.model import ContrastiveModel

ALERT_RATE = 0.01

# By name, so that a replay model does not wait for PyG to be imported.
_KINDS = {
    "contrastive": "ids.contrastive.model:ContrastiveModel",
    "replay": "ids.continual.model:ReplayModel",
}
_OUTLIVES_TRAINING = ["seed", "reading", "plugins"]
_NOT_NEEDED_TO_SCORE = ("label_column", "time_column", "ignore_columns")


@dataclass(frozen=True)
class Model:
    kind: str
    trained: "ContrastiveModel | ReplayModel"
    origin: dict[str, Any]  # what it was trained on, how that was read, and what it scored there

    @classmethod
    def of(cls, stored: Stored) -> "Model":
        kind = stored.meta["kind"]
        return cls(kind, resolve_name(_KINDS[kind]).restore(stored), stored.meta.get("origin", {}))

    @property
    def alert_rate(self) -> float | None:
        """The share of its own held-out flows that a contrastive model flags."""
        trained: Any = self.trained
        return trained.tiers[0].alert_rate if self.kind == "contrastive" else None

    def save(self, folder: str | PathLike[str]) -> None:
        stored = self.trained.stored()
        replace(stored, meta=stored.meta | {"origin": self.origin}).write(Path(folder))

    def read(self, data: Data | FlowTable, progress: Any = None, **options: str) -> FlowTable:
        """Reads `data` with the options that the model's own flows were read with, and these."""
        if isinstance(data, FlowTable):
            return data
        inherited = {k: v for k, v in self.origin.get("reading", {}).items() if k not in options}
        while True:
            reading = ReadOptions(**inherited, **options)
            try:
                table = read_flows(data, reading, progress=progress)
            except InputError as error:
                if (fewer := _without_absent(inherited, str(error))) == inherited:
                    raise
                inherited = fewer
                continue
            if not (misread := self._text_read_as_numbers(table)):
                return table
            text = "+".join([*listed(reading.text_columns), *misread])
            return read_flows(data, replace(reading, text_columns=text), progress=progress)

    def score(self, data: Data | FlowTable) -> pd.DataFrame:
        """`score` (higher is more suspicious) and `attack` (0 or 1) for every flow, in order."""
        self._require_parts(["detector"])
        scores, attack = self.trained.score(self.read(data))
        index = data.index if isinstance(data, pd.DataFrame) and len(data) == len(scores) else None
        return pd.DataFrame({"score": scores, "attack": attack.view(np.int8)}, index, copy=False)

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """`score`, as MLflow calls it."""
        return self.score(model_input)

    def fit(self, data: Data | FlowTable, alert_rate: float = ALERT_RATE) -> "Model":
        """The same configuration, trained afresh on `data` without reading a label."""
        from ids.contrastive.model import ContrastiveModel
        from ids.contrastive.trainer import fit_unlabelled

        if not isinstance(self.trained, ContrastiveModel):
            raise InputError("a replay model learns from labels: use `update`, not `fit`")
        between(0, 0.5, above_low=True)("the alert rate", alert_rate)
        self._require_parts(asdict(self.trained.config))
        old, table = self.trained.config, replace(self.read(data), labels=None)
        features = "standard" if old.features == "paper" else old.features
        config = replace(old, fit_on="all", features=features)
        setting, seed = self.trained.tiers[0].detector["settings"][0], self.origin.get("seed", 0)
        try:
            trained = fit_unlabelled(table, config, setting, alert_rate, seed)
        except Diverged as error:
            raise InputError(f"training on {table.name} diverged: {error}") from error
        fitted = {
            "alert_rate": alert_rate,
            "configuration_from": self.origin.get("fit", {}).get("configuration_from")
            or self.origin.get("dataset"),
            "changed": {k: v for k, v in asdict(config).items() if v != getattr(old, k)},
        }
        return Model(self.kind, trained, self._origin_after(table, table.simulated, fit=fitted))

    def update(self, data: Data | FlowTable) -> "Model":
        """After learning `data` beside the buffer. `origin["update"]` says what was kept."""
        from ids.continual.model import ReplayModel

        if not isinstance(self.trained, ReplayModel):
            raise InputError("a contrastive model has no replay buffer: use `fit`, not `update`")
        self._require_parts(asdict(self.trained.config))
        table = self.read(data)
        if table.labels is None:
            raise InputError(f"{table.name} has no labels, and a replay model learns from them")
        try:
            trained, report = self.trained.update(table)
        except Diverged as error:
            raise InputError(f"training diverged: {error}") from error
        simulated = table.simulated or self.origin.get("simulated", False)
        origin = self._origin_after(table, simulated, update=report)
        return Model(self.kind, trained, origin | {"dataset": " then ".join(trained.tasks)})

    def _origin_after(self, table: FlowTable, simulated: bool, **step: Any) -> dict[str, Any]:
        """The sweep's metrics are left behind: they are not this model's."""
        kept = {k: v for k, v in self.origin.items() if k in _OUTLIVES_TRAINING}
        return {"dataset": table.name, "simulated": simulated, **kept, **step}

    def _require_parts(self, keys: Iterable[str]) -> None:
        config = self.trained.config
        for declared in (declared for declared in fields(config) if declared.name in keys):
            value = getattr(config, declared.name)
            try:
                declared.metadata["check"](declared.name, value)
            except InputError:
                plugins = " ".join(f"--plugin {name}" for name in self.origin.get("plugins", []))
                raise InputError(
                    f"this model's {declared.name}, {value!r}, is not built in, and a model holds "
                    f"no code: add {plugins or '--plugin FILE.py'}"
                ) from None

    def _text_read_as_numbers(self, table: FlowTable) -> list[str]:
        """In a table of no known format, a column's kind is guessed from each file anew."""
        misread = []
        for encoder in self._encoders() if table.format == "table" else ():
            for name in set(encoder.columns) & set(table.features):
                is_text = isinstance(table.features[name], pd.Categorical)
                lookup = encoder.lookups.get(name)
                if is_text and lookup is None:
                    raise InputError(f"{table.name} has text in {name}, where numbers are expected")
                if not is_text and lookup and lookup.values.inferred_type == "string":
                    misread.append(name)
        return misread

    def _encoders(self) -> tuple[FeatureEncoder, ...]:
        trained: Any = self.trained
        return trained.space.encoders if self.kind == "replay" else (trained.features,)


def load_model(path: str | PathLike[str]) -> Model:
    """`path` is a model's folder, or a sweep's if that has one winner."""
    folder = Path(path)
    with suppress(OSError):
        folder = folder / "best" if (folder / "best").is_dir() else folder
        if inside := sorted(str(file.parent) for file in folder.glob(f"*/{DESCRIPTION_FILE}")):
            raise InputError(f"{path} holds several models: name one of {', '.join(inside)}")
    stored = Stored.read(folder)
    try:
        return Model.of(stored)
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        reason = " ".join(repr(error).split())[:200]
        raise InputError(f"{folder} is damaged: {reason}") from error


_load_pyfunc = load_model  # the name that MLflow looks for


def _without_absent(options: dict[str, str], error: str) -> dict[str, str]:
    """Tomorrow's flows may lack the label column, and other things that scoring does without."""
    fewer = dict(options)
    for key in set(_NOT_NEEDED_TO_SCORE) & set(options):
        names = listed(options[key]) if key == "ignore_columns" else [options[key]]
        if absent := [name for name in names if f"unknown column {name!r}" in error]:
            fewer[key] = "+".join(name for name in names if name not in absent)
    if "unknown benign_label" in error and options.get("benign_label"):
        # No flow is benign, or labels are spelled otherwise here: either way, no metrics.
        ignored = [*listed(options.get("ignore_columns", "")), options.get("label_column", "")]
        fewer |= {"benign_label": "", "label_column": "", "ignore_columns": "+".join(ignored)}
    return fewer
