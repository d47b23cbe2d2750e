"""Batches of flows, sampled and joined into one table."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address
from typing import NamedTuple

import numpy as np

from ids.errors import InputError
from ids.flows.options import ReadOptions
from ids.flows.reading.cells import Batch, tidy
from ids.flows.reading.columns import Coded, Numbers, Words
from ids.flows.reading.labels import read_labels
from ids.flows.reading.plan import MISSING, UNKNOWN_COLUMN, Plan
from ids.flows.reading.times import restore_afternoons
from ids.flows.simulate import SIMULATED
from ids.flows.table import Column, FlowTable, Hosts, Reading
from ids.seeding import derive_seed

UNSET = "-"  # a missing word is a value of its own: a flow with no service, say


class _Origin(NamedTuple):
    first_flow: int
    file: str
    rows: range | np.ndarray


class Gatherer:
    def __init__(self, plan: Plan, sample: float, sample_seed: int) -> None:
        self.plan, self.sample = plan, sample
        # One draw a flow, in order, so the sample is the same however the flows are batched.
        self.rng = np.random.default_rng(derive_seed("sample", sample_seed))
        self.numbers = {feature: Numbers(np.float32) for feature in plan.numbers}
        self.words = {feature: Words() for feature in plan.words}
        self.roles = {role: Words() for role in plan.roles if role != "time"}
        self.time = Numbers(np.float64) if "time" in plan.roles else None
        self.origins: list[_Origin] = []
        self.repairs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.flows = self.flows_seen = self.rows_skipped = 0

    def add(self, batch: Batch, file: str, first_row: int, share_done: float) -> None:
        self.flows_seen += len(batch.rows)
        self.rows_skipped += batch.length - len(batch.rows)
        drawn = None
        if self.sample < 1:
            drawn = np.flatnonzero(self.rng.random(len(batch.rows)) < self.sample)
        kept = slice(None) if drawn is None else drawn
        rows = first_row + batch.rows[kept]
        whole = len(rows) == batch.length
        span = range(first_row, first_row + batch.length) if whole else rows
        self.origins.append(_Origin(self.flows, file, span))
        self.flows += len(rows)

        expected = int(self.flows / share_done)
        for feature, column in self.numbers.items():
            values = batch.numbers[feature][kept]
            column.extend(values, expected)
            if not np.isfinite(values).all():
                self.repairs["missing"][feature] += int(np.isnan(values).sum())
                self.repairs["infinite"][feature] += int(np.isinf(values).sum())
        for columns, texts in ((self.words, batch.words), (self.roles, batch.roles)):
            for name, words in columns.items():
                if name in texts:  # only some parts may say which dataset they are from
                    words.extend(
                        texts[name] if drawn is None else texts[name].take(drawn), expected
                    )
        if self.time:
            self.time.extend(batch.time[kept], expected)

    def place(self, flow: int) -> str:
        index = bisect_right(self.origins, flow, key=lambda origin: origin.first_flow) - 1
        first_flow, file, rows = self.origins[index]
        return f"{file}, row {rows[flow - first_flow]}"

    def table(
        self, name: str, digest: str, options: ReadOptions, files: list[str], passed_over: list[str]
    ) -> FlowTable:
        if not self.flows:
            few = f"sample={self.sample} keeps none of its {self.flows_seen:,} flows"
            raise InputError(f"{name}: {few if self.flows_seen else 'found a header but no flows'}")
        plan, form = self.plan, self.plan.format
        roles = {role: words.finished() for role, words in self.roles.items()}
        labels, warnings = read_labels(
            roles.pop("label", None),
            roles.pop("attack_class", None),
            form,
            options.benign_label,
            self.place,
        )
        datasets = roles.pop("dataset").values if "dataset" in roles else []
        hosts = self._hosts(roles)
        time, no_time = self._time()
        if strange := [column for column, why in plan.left_out.items() if why == UNKNOWN_COLUMN]:
            warnings.append(
                f"{name}: left out {', '.join(repr(column[:40]) for column in strange[:5])}"
                f"{', …' * (len(strange) > 5)}, which {form.name} does not have; "
                "--set extra_columns=A+B uses such columns"
            )
        features = self._features()
        return FlowTable(
            name,
            form.name,
            digest,
            features,
            frozenset(form.words + form.codes).intersection(features),
            hosts,
            labels,
            time,
            simulated=SIMULATED in map(_word(str.casefold), datasets),
            reading=Reading(
                files=files,
                passed_over=passed_over,
                roles={role: plan.header[at] for role, at in plan.roles.items()},
                left_out=plan.left_out,
                repairs={kind: dict(+cells) for kind, cells in self.repairs.items() if +cells},
                rows_skipped=self.rows_skipped,
                warnings=warnings,
                no_time=no_time,
                address_hint=form.address_hint,
            ),
        )

    def _features(self) -> dict[str, Column]:
        form = self.plan.format
        columns: dict[str, Column] = {name: c.finished() for name, c in self.numbers.items()}
        for name, words in self.words.items():
            clean = _word(str if name in form.case_sensitive else str.casefold)
            columns[name] = words.finished().mapped(clean).categorical()
        return {name: columns[name] for name in form.feature_names.values() if name in columns}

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
            raise InputError(
                f"{self.place(flow)}: the {role} address is missing: fill it in or remove the row"
            )
        return Hosts(np.array(hosts.values, object), source, destination)

    def _time(self) -> tuple[np.ndarray | None, str]:
        """The start times, or why there are none."""
        if self.time is None:
            return None, "no column of start times; --set time_column=NAME names one"
        seconds, column = self.time.finished(), self.plan.header[self.plan.roles["time"]]
        if not (known := np.isfinite(seconds)).all():
            where = self.place(int(known.argmin()))
            return None, f"{where}: {column!r} is not a time such as 2024-01-31 13:00:00"
        if years := self.plan.format.office_hours_years:
            self.repairs["moved to the afternoon"][column] = restore_afternoons(seconds, years)
        return seconds, ""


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
