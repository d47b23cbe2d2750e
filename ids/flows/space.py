"""What a model reads of a table, also where its tasks' columns differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids.errors import InputError
from ids.flows.encode import FeatureEncoder
from ids.flows.options import listed
from ids.flows.shared import QUANTITIES, shared_table
from ids.flows.table import FlowTable
from ids.seeding import derive_seed
from ids.settings import one_of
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
    def of(
        cls, table: FlowTable, train: np.ndarray, encoding: str = "standard", quantities: str = ""
    ) -> "FeatureSpace":
        """Its own columns, or those of the `quantities` that it has; fitted on its `train` rows."""
        if quantities:
            table = _only(shared_table(table), _among(shared_table(table).features, quantities))
        encoder = FeatureEncoder.fit(table, train, encoding)
        return cls("quantities" if quantities else "columns", encoder.width, (encoder,))

    @classmethod
    def shared(
        cls,
        tables: Sequence[FlowTable],
        train: np.ndarray,
        with_protocol: bool,
        quantities: str = "",
    ) -> "FeatureSpace":
        """Fitted on the first table's `train` rows. Of the others only the header is read."""
        one_format = len({table.format for table in tables}) == 1
        kind = "columns" if one_format and not quantities else "quantities"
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
        if quantities:
            common = _among(common, quantities)
        if not common:
            raise InputError(
                f"{', '.join(table.name for table in tables)} have no feature in common: "
                "space=ranked matches their best features by position"
            )
        encoder = FeatureEncoder.fit(_only(first, common), train)
        return cls(kind, encoder.width, (encoder,))

    def extended(self, table: FlowTable, train: np.ndarray, seed: int) -> "FeatureSpace":
        """The space once this task begins. Only a ranked one grows, on columns it cannot read."""
        if self.kind != "ranked" or self.encoder_for(table):
            return self
        best = rank_features(table, train, seed)[: self.width]
        encoder = FeatureEncoder.fit(_only(table, best), train)
        return replace(self, encoders=(*self.encoders, encoder))

    def transform(self, table: FlowTable, rows: np.ndarray | None = None) -> np.ndarray:
        """[rows or all flows, width]; a format with fewer features is padded with zeros."""
        table = shared_table(table) if self.kind == "quantities" else table
        # With no encoder that fits, the latest one says which columns are missing.
        features = (self.encoder_for(table) or self.encoders[-1]).transform(table, rows)
        missing = self.width - features.shape[1]
        return np.pad(features, ((0, 0), (0, missing))) if missing else features

    def names(self, table: FlowTable) -> list[str]:
        """The feature behind each column of `transform(table)`, padding aside."""
        encoder = (self.kind == "ranked" and self.encoder_for(table)) or self.encoders[-1]
        widths = {name: lookup.outputs.shape[1] for name, lookup in encoder.lookups.items()}
        return [name for name in encoder.columns for _ in range(widths.get(name, 1))]

    def encoder_for(self, table: FlowTable) -> FeatureEncoder | None:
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


def _among(names: Iterable[str], quantities: str) -> list[str]:
    for name in (wanted := listed(quantities)):
        one_of((*QUANTITIES, "protocol"))("quantity", name)
    if not (found := [name for name in names if name in wanted]):
        raise InputError(f"the flows have none of the quantities {quantities}")
    return found


def _only(table: FlowTable, names: Sequence[str]) -> FlowTable:
    return replace(table, features={name: table.features[name] for name in names})
