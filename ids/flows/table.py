"""The flow table: what every file format is read into."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from ids.errors import InputError
from ids.flows.options import ReadOptions

BENIGN = "benign"
UNLABELLED = "unlabelled"  # the class of a flow whose label is blank or undecided

# float32 (NaN where missing, and possibly infinite), or text as a Categorical
type Column = np.ndarray | pd.Categorical


@dataclass(frozen=True)
class Hosts:
    names: np.ndarray  # [hosts], addresses as text
    source: np.ndarray  # [flows], int32 into `names`
    destination: np.ndarray  # [flows], int32 into `names`


@dataclass(frozen=True)
class Labels:
    """A flow is an attack, benign or unlabelled, so `~attack` does not mean benign."""

    attack: np.ndarray  # [flows], bool
    classes: pd.Categorical  # [flows]: `BENIGN`, `UNLABELLED` or the kind of attack

    @property
    def known(self) -> np.ndarray:
        """[flows], bool: whether each has a label."""
        return np.asarray(self.classes != UNLABELLED)

    @property
    def benign(self) -> np.ndarray:
        return self.known & ~self.attack

    def take(self, rows: np.ndarray) -> "Labels":
        return Labels(self.attack[rows], self.classes[rows])


@dataclass(frozen=True)
class Places:
    """Where each flow came from. Empty rows and other records leave gaps in `rows`."""

    files: pd.Categorical  # [flows]
    # [flows]: a text file's line or a Parquet file's or JSON array's record, from 1; a
    # DataFrame's position, from 0
    rows: np.ndarray
    index: pd.Index | None = None  # [flows], on request: what pandas calls each one's row

    def take(self, flows: np.ndarray) -> "Places":
        index = None if self.index is None else self.index[flows]
        return Places(self.files[flows], self.rows[flows], index)

    def describe(self, flow: int) -> str:
        return f"{self.files[flow]}, row {self.rows[flow]}"


@dataclass(frozen=True)
class Reading:
    """What the reader found and did, for `sweeps inspect`."""

    files: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)  # files beside them, such as a README
    roles: dict[str, str] = field(default_factory=dict)  # source, label, …: its column
    columns: dict[str, str] = field(default_factory=dict)  # feature: the file's name for it
    left_out: dict[str, str] = field(default_factory=dict)  # column: why it is no feature
    repairs: dict[str, dict[str, int]] = field(default_factory=dict)  # kind: cells by column
    rows_skipped: int = 0  # empty rows, comments, repeated headers and records of other kinds
    warnings: list[str] = field(default_factory=list)
    no_time: str = ""  # why there are no start times
    address_hint: str = ""  # which download has the addresses, or how to name them


@dataclass(frozen=True)
class FlowTable:
    """Flows in file order. Addresses, labels and times stand apart, so they are never features."""

    name: str
    format: str
    digest: str  # of the content, and of how it was read
    features: dict[str, Column]
    categorical: frozenset[str]  # the features that name things, in text or in numbers
    hosts: Hosts | None
    labels: Labels | None
    time: np.ndarray | None = None  # [flows], seconds as float64
    simulated: bool = False
    reading: Reading = field(default_factory=Reading)
    options: ReadOptions = field(default_factory=ReadOptions)  # what it was read with
    places: Places | None = None  # of every table that was read
    # On request, those that the file has: `source_port` and `destination_port` as integers, and
    # `flow_id` as text. Any of them may be missing for some flows.
    identifiers: dict[str, ExtensionArray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.features.values()), ()))

    def require_hosts(self) -> Hosts:
        if self.hosts is None:
            problem = f"{self.name} has no source and destination addresses"
            raise InputError(f"{problem}: {self.reading.address_hint}".removesuffix(": "))
        return self.hosts

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """Positions in `rows`: by time, or else as the file has them."""
        order = np.argsort(rows if self.time is None else self.time[rows], kind="stable")
        return order.astype(np.min_scalar_type(-len(rows) - 1))

    def require_labels(self) -> Labels:
        if self.labels is None:
            raise InputError(
                f"{self.name} has no labels, and a sweep needs them: if a column marks the "
                "attacks, name it with --set label_column=NAME"
            )
        return self.labels

    def take(self, rows: np.ndarray) -> "FlowTable":
        """The flows at `rows`. Hosts keep their numbers."""
        hosts, labels = self.hosts, self.labels
        return replace(
            self,
            features={name: column[rows] for name, column in self.features.items()},
            hosts=hosts and Hosts(hosts.names, hosts.source[rows], hosts.destination[rows]),
            labels=labels and labels.take(rows),
            time=None if self.time is None else self.time[rows],
            places=self.places and self.places.take(rows),
            identifiers={name: column[rows] for name, column in self.identifiers.items()},
        )
