"""What each column of a file is for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ids.errors import InputError
from ids.flows.formats import OTHER
from ids.flows.formats.base import REPEAT, Format, column_key, spelling_keys
from ids.flows.options import ReadOptions, listed
from ids.flows.reading import limits

MISSING = (
    *("", " ", "-", "?", "(empty)", "NA", "N/A", "n/a", "#N/A", "<NA>"),
    *("NaN", "nan", "NAN", "NULL", "null", "None"),
)
UNKNOWN_COLUMN = "not a column of this format; `--set extra_columns=NAME` uses it"
LOOKS_LIKE_ADDRESS = re.compile(
    r"\d{1,3}(\.\d{1,3}){3}(:\d+)?|([0-9a-f]{0,4}:){3,7}[0-9a-f.]*|::\w+"
)
ROLES = ("source", "destination", "label", "attack_class", "time")
IDENTIFIERS = ("source_port", "destination_port", "flow_id")
ROW_NUMBER = re.compile(r"(unnamed\d+)*|index|level0|indexlevel\d|row(id|num|number)?|no")


@dataclass(frozen=True)
class Plan:
    """Columns are given by their position in `header`."""

    format: Format
    header: Sequence[str]
    numbers: dict[str, int]  # by feature
    words: dict[str, int]
    roles: dict[str, int]  # by the names in `ROLES` and `IDENTIFIERS`, `dataset` and `end`
    left_out: dict[str, str]  # column: why it is no feature

    @cached_property
    def used(self) -> list[int]:
        form = self.format
        looked_at = (
            *form.flow_kinds,
            *form.other_kinds,
            *form.flows_have,
            *form.stand_ins.values(),
        )
        read = (*self.numbers.values(), *self.words.values(), *self.roles.values())
        return [at for at in dict.fromkeys((*read, *map(self.position, looked_at))) if at >= 0]

    @property
    def text_roles(self) -> dict[str, int]:
        return {role: at for role, at in self.roles.items() if role not in ("time", "end")}

    @property
    def numeric_features(self) -> list[str]:
        return [*self.numbers, self.format.duration] if "end" in self.roles else [*self.numbers]

    def position(self, column: str) -> int:
        """-1 if the file lacks it."""
        return self._positions.get(column_key(column), -1)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column_key(column): at for at, column in enumerate(self.header)}

    def could_use(self, column: str) -> bool:
        """Whether a column that is not in the header would change the plan."""
        form, key = self.format, column_key(column)
        roles = [getattr(form, role) for role in (*ROLES, *IDENTIFIERS, "end")]
        spellings = "|".join([*roles, *form.stand_ins.values(), *form.flow_kinds])
        return form.name == OTHER.name or key in (*form.feature_names, *spelling_keys(spellings))


def plan_columns(
    name: str,
    header: Sequence[str],
    form: Format,
    options: ReadOptions,
    learnt: Collection[str] = (),
    identifiers: bool = False,
) -> Plan:
    """A column that a model has `learnt` is a feature, even if it has a role too."""
    if len(header) > limits.COLUMNS:
        raise InputError(f"{name} has {len(header):,} columns; the limit is {limits.COLUMNS:,}")
    ignored = set(map(column_key, listed(options.ignore_columns)))
    role_of = {"dataset": "dataset"}
    for role in sorted(ROLES, key=lambda role: role in options.roles):
        role_of |= dict.fromkeys(spelling_keys(getattr(form, role)), role)
    features: dict[str, int] = {}
    roles: dict[str, int] = {}
    left_out: dict[str, str] = {}
    for position, column in enumerate(header):
        key = column_key(column)
        why = form.reasons.get(key, "a row number" if ROW_NUMBER.fullmatch(key) else UNKNOWN_COLUMN)
        if key in ignored:
            why = "ignored by request"
        elif key in role_of or key in form.feature_names:
            use = role_of.get(key) or form.feature_names[key]
            first = (roles if key in role_of else features).setdefault(use, position)
            if first == position and key not in role_of:
                continue
            if first != position:
                if form.reasons.get(f"{key}1") != REPEAT:
                    raise InputError(
                        f"{name}: columns {first + 1} ({header[first]!r}) and {position + 1} "
                        f"({column!r}) are both the {use}: remove or rename one"
                    )
                why = REPEAT
            elif form.feature_names.get(key) in learnt:
                features[form.feature_names[key]] = position
                continue
        left_out[column or f"column {position + 1}"] = why

    positions = {key: at for at, key in enumerate(map(column_key, header)) if key not in ignored}
    extras = [*IDENTIFIERS] if identifiers else []
    if "time" in roles and form.duration and form.duration not in features:
        extras += [] if column_key(form.duration) in ignored else ["end"]
    for role in extras:
        if keys := [key for key in spelling_keys(getattr(form, role)) if key in positions]:
            roles[role] = positions[keys[0]]

    if not features:
        raise InputError(f"{name} has no column that could be a feature")
    for has, lacks in (("source", "destination"), ("destination", "source")):
        if has in roles and lacks not in roles and not ignored:
            raise InputError(
                f"{name} has a {has} column but no {lacks}: add --set {lacks}_column=NAME"
            )
    numbers = {feature: at for feature, at in features.items() if feature not in form.words}
    words = {feature: at for feature, at in features.items() if feature in form.words}
    return Plan(form, header, numbers, words, roles, left_out)
