"""What a model reads of a table, also where its tasks' columns differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids.errors import InputError
from ids.flows.encode import FeatureEncoder
from ids.flows.shared import QUANTITIES, shared_table
from ids.flows.table import FlowTable
from ids.seeding import derive_seed
from ids.storage import Stored

FOREST_FLOWS = 20_000
FOREST_TREES = 50


@dataclass(frozen=True)
class FeatureSpace:
    """`columns`: the tasks' own. `quantities`: what different formats share, in common units.
    Both have one encoder, the first task's. `ranked`: an encoder for each format, by position.
    """

    kind: str
    width: int
    encoders: tuple[FeatureEncoder, ...] = ()

    @classmethod
    def of(cls, table: FlowTable, train: np.ndarray, encoding: str = "standard") -> "FeatureSpace":
        """A table's own columns, fitted on its `train` rows."""
        encoder = FeatureEncoder.fit(table, train, encoding)
        return cls("columns", encoder.width, (encoder,))

    @classmethod
    def shared(
        cls, tables: Sequence[FlowTable], train: np.ndarray, with_protocol: bool
    ) -> "FeatureSpace":
        """Fitted on the first table's `train` rows. Of the others only the header is read."""
        kind = "columns" if len({table.format for table in tables}) == 1 else "quantities"
        first, *later = tables if kind == "columns" else map(shared_table, tables)
        common = [
            name
            for name in first.features
            if all(
                name in table.features
                and (name in table.categorical) == (name in first.categorical)
                for table in later
            )
        ]
        if kind == "quantities" and not with_protocol:
            common = [name for name in common if name in QUANTITIES]
        if not common:
            raise InputError(
                f"{', '.join(table.name for table in tables)} have no feature in common: "
                "space=ranked matches their best features by position"
            )
        encoder = FeatureEncoder.fit(_only(first, common), train)
        return cls(kind, encoder.width, (encoder,))

    def extended(self, table: FlowTable, train: np.ndarray, seed: int) -> "FeatureSpace":
        """The space once this task begins. Only a ranked one grows, on columns it cannot read."""
        if self.kind != "ranked" or self._encoder_for(table):
            return self
        best = rank_features(table, train, seed)[: self.width]
        encoder = FeatureEncoder.fit(_only(table, best), train)
        return replace(self, encoders=(*self.encoders, encoder))

    def transform(self, table: FlowTable, rows: np.ndarray | None = None) -> np.ndarray:
        """[rows or all flows, width]; a format with fewer features is padded with zeros."""
        table = shared_table(table) if self.kind == "quantities" else table
        # With no encoder that fits, the latest one says which columns are missing.
        features = (self._encoder_for(table) or self.encoders[-1]).transform(table, rows)
        missing = self.width - features.shape[1]
        return np.pad(features, ((0, 0), (0, missing))) if missing else features

    def _encoder_for(self, table: FlowTable) -> FeatureEncoder | None:
        return next((e for e in self.encoders if set(e.columns) <= set(table.features)), None)

    def stored(self) -> Stored:
        meta = {"kind": self.kind, "width": self.width, "encoders": len(self.encoders)}
        return Stored(meta).including(**{str(i): e.stored() for i, e in enumerate(self.encoders)})

    @classmethod
    def restore(cls, stored: Stored) -> "FeatureSpace":
        parts = (stored.part(str(index)) for index in range(stored.meta["encoders"]))
        return cls(
            stored.meta["kind"], stored.meta["width"], tuple(map(FeatureEncoder.restore, parts))
        )


def rank_features(table: FlowTable, train: np.ndarray, seed: int) -> list[str]:
    """The table's features by random-forest importance on its `train` rows, best first."""
    from sklearn.ensemble import RandomForestClassifier  # takes seconds to import

    rng = np.random.default_rng(derive_seed("forest", seed))
    labelled = train[table.require_labels().known[train]]
    rows = np.sort(rng.permutation(labelled)[:FOREST_FLOWS])
    encoder = FeatureEncoder.fit(table, rows)
    forest = RandomForestClassifier(FOREST_TREES, random_state=rng.integers(2**32))
    forest.fit(encoder.transform(table, rows), table.require_labels().attack[rows])
    return [encoder.columns[i] for i in np.argsort(-forest.feature_importances_, kind="stable")]


def _only(table: FlowTable, names: Sequence[str]) -> FlowTable:
    return replace(table, features={name: table.features[name] for name in names})
