"""Batches of flows, sampled and joined into one table."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from ids.errors import InputError, NoFlows, OtherEvents, OtherLog
from ids.flows.formats.zeek import ZEEK
from ids.flows.options import Learnt, ReadOptions
from ids.flows.reading.cells import Batch, RowError, float32s, tidy
from ids.flows.reading.columns import Coded, Numbers, Words, narrowed
from ids.flows.reading.guessing import are_numbers, ruled_out
from ids.flows.reading.labels import UnclearLabels, read_labels
from ids.flows.reading.plan import IDENTIFIERS, MISSING, UNKNOWN_COLUMN, Plan
from ids.flows.reading.times import restore_afternoons
from ids.flows.simulate import SIMULATED
from ids.flows.table import Column, FlowTable, Hosts, Labels, Places, Reading
from ids.flows.text import encodable
from ids.seeding import derive_seed

UNSET = "-"  # a missing word is a value of its own: a flow with no service, say


class Gatherer:
    def __init__(self, plan: Plan, sample: float, sample_seed: int) -> None:
        self.plan, self.sample = plan, sample
        # One draw a flow, in order, so the sample is the same however the flows are batched.
        self.rng = np.random.default_rng(derive_seed("sample", sample_seed))
        self.numbers = {feature: Numbers(np.float32) for feature in plan.numeric_features}
        self.words = {feature: Words() for feature in plan.words}
        self.roles = {role: Words() for role in plan.text_roles}
        self.time = Numbers(np.float64) if "time" in plan.roles else None
        self.rows = Numbers(np.int32)
        self.by_file: Counter[str] = Counter()
        self.batches: list[tuple[bool, int]] = []  # whether the clock is unmarked; flows
        self.repairs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.warnings: list[str] = []
        self.flows = self.flows_seen = self.rows_skipped = 0
        self.decimal_comma = False

    def add(self, batch: Batch, file: str, first_row: int, share_done: float) -> None:
        self.flows_seen += len(batch.rows)
        self.rows_skipped += batch.length - len(batch.rows)
        self.decimal_comma = batch.decimal_comma
        drawn = None
        if self.sample < 1:
            drawn = np.flatnonzero(self.rng.random(len(batch.rows)) < self.sample)
        kept = slice(None) if drawn is None else drawn
        rows = first_row + batch.rows[kept]
        self.flows += len(rows)
        self.by_file[file] += len(rows)
        self.batches.append((batch.unmarked_clock, len(rows)))

        expected = int(self.flows / share_done)
        self.rows.extend(narrowed(rows, first_row + batch.length), expected)
        for feature, column in self.numbers.items():
            column.extend(batch.numbers[feature][kept], expected)
        for columns, texts in ((self.words, batch.words), (self.roles, batch.roles)):
            for name, words in columns.items():
                # Only some parts may have ports, or say which dataset they are from.
                text = texts[name] if name in texts else pa.repeat("", len(batch.rows))
                words.extend(text if drawn is None else text.take(drawn), expected)
        if self.time:
            self.time.extend(batch.time[kept], expected)

    def table(self, name: str, options: ReadOptions, learnt: Learnt | None) -> FlowTable:
        """Without its digest and list of files."""
        plan, form = self.plan, self.plan.format
        self._require_flows(name)
        files = narrowed(np.arange(len(self.by_file)), len(self.by_file))
        files = np.repeat(files, [*self.by_file.values()])
        names = [*map(encodable, self.by_file)]
        self.places = Places(Coded(names, files).categorical(), self.rows.finished())
        roles = {role: words.finished() for role, words in self.roles.items()}
        labels = self._labels(roles, options, learnt)
        datasets = roles.pop("dataset").values if "dataset" in roles else []
        hosts = self._hosts(roles)
        time, no_time = self._time()
        if strange := [column for column, why in plan.left_out.items() if why == UNKNOWN_COLUMN]:
            self.warnings.append(
                f"{name}: left out {', '.join(repr(column[:40]) for column in strange[:5])}"
                f"{', …' * (len(strange) > 5)}, which {form.name} does not have; "
                "--set extra_columns=A+B uses such columns"
            )
        features, left_out = self._features(name, labels)
        words = {feature for feature, c in features.items() if isinstance(c, pd.Categorical)}
        return FlowTable(
            name,
            form.name,
            "",
            features,
            frozenset({*words, *form.codes}.intersection(features)),
            hosts,
            labels,
            time,
            simulated=SIMULATED in map(_lower_case, datasets),
            reading=Reading(
                roles={role: plan.header[at] for role, at in plan.roles.items()},
                columns={f: plan.header[at] for f, at in (plan.numbers | plan.words).items()},
                left_out=left_out,
                repairs={kind: dict(+cells) for kind, cells in self.repairs.items() if +cells},
                rows_skipped=self.rows_skipped,
                warnings=self.warnings,
                no_time=no_time,
                address_hint=form.address_hint,
            ),
            places=self.places,
            identifiers={r: _identifiers(r, roles[r]) for r in IDENTIFIERS if r in roles},
        )

    def _require_flows(self, name: str) -> None:
        if self.flows_seen and not self.flows:
            raise InputError(
                f"{name}: sample={self.sample} keeps none of its {self.flows_seen:,} flows"
            )
        if not self.flows:
            error = OtherLog if self.plan.format.name == ZEEK.name else OtherEvents
            for column, kinds in self.plan.format.flow_kinds.items():
                if self.rows_skipped and self.plan.position(column) >= 0:
                    raise error(f"{name} has no flows: no record's {column} is {kinds[0]!r}")
            raise NoFlows(f"{name}: found a header but no flows")

    def _labels(
        self, roles: dict[str, Coded], options: ReadOptions, learnt: Learnt | None
    ) -> Labels | None:
        label, kinds = roles.pop("label", None), roles.pop("attack_class", None)
        place = self.places.describe
        try:
            labels, warnings = read_labels(label, kinds, self.plan.format, options, place)
        except UnclearLabels as error:
            # Scoring needs no labels, unless the user has just said how to read them.
            own = ("label_column", "benign_label", "unlabelled_label")
            if not learnt or any(
                getattr(options, k) not in ("", getattr(learnt.options, k)) for k in own
            ):
                raise
            labels, warnings = None, [f"the labels are not used: {error}"]
        self.warnings += warnings
        return labels

    def _features(
        self, name: str, labels: Labels | None
    ) -> tuple[dict[str, Column], dict[str, str]]:
        """The features, and why each other column is none."""
        plan, form = self.plan, self.plan.format
        columns: dict[str, Column] = {f: numbers.finished() for f, numbers in self.numbers.items()}
        columns |= {f: self._words(f, words.finished()) for f, words in self.words.items()}
        reasons = ruled_out(columns, form, labels)
        features = {
            feature: columns[feature]
            for feature in form.feature_names.values()
            if feature in columns and feature not in reasons
        }
        if not features:
            raise InputError(f"{name} has no column that could be a feature")
        for feature, column in features.items():
            if isinstance(column, np.ndarray) and not np.isfinite(column).all():
                self.repairs["missing"][feature] = int(np.isnan(column).sum())
                self.repairs["infinite"][feature] = int(np.isinf(column).sum())
        positions = plan.numbers | plan.words
        return features, plan.left_out | {plan.header[positions[f]]: reasons[f] for f in reasons}

    def _words(self, feature: str, column: Coded) -> Column:
        form = self.plan.format
        if feature in form.undecided and are_numbers(column.values):
            try:
                return float32s(pa.array(column.values), self.decimal_comma)[column.codes]
            except RowError as error:
                where = self.places.describe(column.first(column.values[error.row]))
                name = self.plan.header[self.plan.words[feature]]
                raise InputError(f"{where}: {name!r} {error.problem}") from None
        clean = _word(str if feature in form.case_sensitive else str.casefold)
        names = form.value_names.get(feature, {})
        return column.mapped(lambda cell: names.get(word := clean(cell), word)).categorical()

    def _hosts(self, roles: dict[str, Coded]) -> Hosts | None:
        if not {"source", "destination"} <= roles.keys():
            return None
        sides = {role: roles[role] for role in ("source", "destination")}
        spelled = [value for side in sides.values() for value in side.values]
        hosts = Coded(spelled, np.arange(len(spelled))).mapped(_address)
        numbers = np.split(hosts.codes.astype(np.int32), [len(sides["source"].values)])
        source, destination = (
            number[side.codes] for number, side in zip(numbers, sides.values(), strict=True)
        )
        if UNSET in hosts.values:
            unset = hosts.values.index(UNSET)
            flow = int(((source == unset) | (destination == unset)).argmax())
            role = "source" if source[flow] == unset else "destination"
            where = self.places.describe(flow)
            raise InputError(
                f"{where}: the {role} address is missing: fill it in or remove the row"
            )
        return Hosts(np.array(hosts.values, object), source, destination)

    def _time(self) -> tuple[np.ndarray | None, str]:
        """The start times, or why there are none."""
        if self.time is None:
            return None, "no column of start times; --set time_column=NAME names one"
        seconds, column = self.time.finished(), self.plan.header[self.plan.roles["time"]]
        if not (known := np.isfinite(seconds)).all():
            where = self.places.describe(int(known.argmin()))
            return None, f"{where}: {column!r} is not a time such as 2024-01-31 13:00:00"
        if years := self.plan.format.office_hours_years:
            clocks, flows = zip(*self.batches, strict=True)
            unmarked = np.repeat(clocks, flows)
            if unmarked.any():
                moved = restore_afternoons(seconds, unmarked, years)
                self.repairs["moved to the afternoon"][column] = moved
        return seconds, ""


def _identifiers(role: str, column: Coded) -> ExtensionArray:
    if role == "flow_id":
        values = pd.array(
            [None if cell in MISSING else cell.strip() for cell in column.values], "str"
        )
    else:
        values = pd.array([_port(cell) for cell in column.values], "Int32")
    return values.take(column.codes)


def _port(cell: str) -> int | None:
    """None for what some exporters write instead: a service's name, or ICMP's type and code."""
    word = _lower_case(cell)
    with suppress(ValueError):
        port = int(word, 16 if word.startswith("0x") else 10)
        return port if 0 <= port < 1 << 16 else None
    return None


def _word(fold: Callable[[str], str]) -> Callable[[str], str]:
    def clean(cell: str) -> str:
        word = tidy(cell)
        # pandas writes the integers of a column that has gaps as 6.0.
        whole = word.removesuffix(".0")
        return UNSET if word in MISSING else whole if whole.isdigit() else fold(word)

    return clean


_lower_case = _word(str.casefold)


def _address(cell: str) -> str:
    address = _lower_case(cell)
    if address.startswith("#"):  # a spreadsheet's #REF!, or a row that is commented out
        return UNSET
    if ":" in address:
        with suppress(ValueError):
            long = IPv6Address(address.strip("[]"))
            return str(long.ipv4_mapped or long)
    return address
