"""What each column of a file is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ids.errors import InputError
from ids.flows.formats import FORMATS, OTHER, recognise
from ids.flows.formats.base import (
    ADDRESS,
    IDENTIFIER,
    PORT,
    REPEAT,
    RESTATES_LABEL,
    TIMESTAMP,
    Format,
    column_key,
    spelling_keys,
)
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

_ROW_NUMBER = re.compile(r"(unnamed\d+)*|index|level0|indexlevel\d|row(id|num|number)?|no")
# Wide enough that `1,024` and `1.2 M` are refused as numbers, and not quietly taken for categories.
_LOOKS_LIKE_NUMBER = re.compile(
    r"[-+−]?([.,]?\d[\d.,'’\s]*(e[-+]?\d+|%|\s[a-zµ/]{1,6})?|0x[0-9a-f]+|inf|infinity)"
)
_LOOKS_LIKE_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ t].*)?|\d\d?:\d\d:\d\d.*")
_SIDE = "(s|d|src|dst|dest|source|destination|orig|resp|client|server|local|remote)"
_START = r"ts|time|timestamp|datetime|date_time|s_?time|(flow_)?start(_?time)?|first_?seen"
# For tables in no known format; the patterns match whole names in snake case.
_NEVER_FEATURES = {
    RESTATES_LABEL: r".*(label|attack|malicious|anomal|threat).*|(sub_?)?(class|category)"
    r"(_name|_id)?|type|target|verdict|y|dataset|is_(benign|normal)|benign|normal",
    PORT: rf"(.*_)?({_SIDE}|ds)?_?port(_?(num|number|no))?|port_{_SIDE}|sp|dp|id_(orig|resp)_p",
    ADDRESS: rf"(.*_)?{_SIDE}?_?(ip|ipv[46]|addr|address|mac|host)|(ip|mac)_{_SIDE}|sa|da"
    r"|src|dst|source|destination|id_(orig|resp)_h",
    TIMESTAMP: rf"{_START}|.*timestamp.*|te|date|l_?time|(flow_)?(end|last|stop)_?(time|seen)?"
    r"|flow_(start|end)_.*seconds",
    IDENTIFIER: r"(.*_)?(id|uid|uuid)|flowid|(pk_?)?seq(_?id)?",
}


@dataclass(frozen=True)
class Plan:
    """Columns are given by their position in `header`."""

    format: Format
    header: Sequence[str]
    numbers: dict[str, int]  # by feature
    words: dict[str, int]
    roles: dict[str, int]  # by the names in `ROLES`, and `dataset`
    left_out: dict[str, str]  # column: why it is no feature

    @property
    def used(self) -> list[int]:
        return [*self.numbers.values(), *self.words.values(), *self.roles.values()]


def choose_format(
    name: str, header: Sequence[str], head: Sequence[Sequence[str]], options: ReadOptions
) -> Format:
    """The format of a file whose first rows are `head`, amended by what the user said."""
    form = recognise(header, options.named_columns)
    if form is None and not options.roles:
        known = ", ".join(form.name for form in FORMATS.values() if form is not OTHER)
        columns = ", ".join(repr(column[:30]) for column in header[:6]) + ", …" * (len(header) > 6)
        raise InputError(
            f"{name} is in no known format ({known}); its columns are {columns}. If it holds flows,"
            " add --set source_column=NAME --set destination_column=NAME --set label_column=NAME"
        )
    form = form or _described(header, head)
    text = [_feature_name(form, column) for column in listed(options.text_columns)]
    extra = [_feature_name(form, column) for column in listed(options.extra_columns)]
    added = [
        name for name in dict.fromkeys(extra + text) if column_key(name) not in form.feature_names
    ]
    # A column that loses its role to one that the user named is still no feature.
    replaced = {getattr(form, role): form.reasons for role in options.roles}
    left_out = {key: why[key] for old, why in replaced.items() for key in spelling_keys(old)}
    named = {role: column.replace("|", " ") for role, column in options.roles.items()}
    if column_key(options.label_column) in spelling_keys(form.attack_class):
        # The class column then says alone what is an attack.
        named["label"] = ""
    return replace(
        form,
        **named,  # type: ignore[arg-type]
        features=(*form.features, *added),
        words=(*form.words, *text),
        left_out=form.left_out | left_out,
        time_unit=form.time_unit or (1.0 if options.time_column else None),
    )


def _snake_case(column: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def _feature_name(form: Format, column: str) -> str:
    spelled = re.sub(r"[\W_]+", "_", column.casefold()).strip("_")
    return form.feature_names.get(column_key(column), spelled)


def _described(header: Sequence[str], head: Sequence[Sequence[str]]) -> Format:
    """A format for any other table, from its columns' names and first values."""
    features, words, left_out, times = [], [], {}, []
    for position, column in enumerate(header):
        if _ROW_NUMBER.fullmatch(column_key(column)):
            continue
        cells = (row[position].strip() for row in head if position < len(row))
        values = [cell.casefold() for cell in cells if cell not in MISSING]
        name, snake = _feature_name(OTHER, column), _snake_case(column)
        reasons = [why for why, names in _NEVER_FEATURES.items() if re.fullmatch(names, snake)]
        reasons += [ADDRESS] * _mostly(LOOKS_LIKE_ADDRESS, values)
        reasons += [TIMESTAMP] * _mostly(_LOOKS_LIKE_DATE, values)
        if reasons:
            left_out[name] = reasons[0]
            times += [name] * bool(re.fullmatch(_START, snake))
        else:
            features.append(name)
            words += [name] * (bool(values) and not _mostly(_LOOKS_LIKE_NUMBER, values))
    return replace(
        OTHER,
        time=times[0] if times else "",
        features=tuple(features),
        words=tuple(words),
        codes=("protocol", "proto"),
        left_out=left_out,
    )


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return bool(values) and 2 * sum(bool(pattern.fullmatch(v)) for v in values) >= len(values)


def plan_columns(name: str, header: Sequence[str], form: Format, options: ReadOptions) -> Plan:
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
        why = form.reasons.get(
            key, "a row number" if _ROW_NUMBER.fullmatch(key) else UNKNOWN_COLUMN
        )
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
        left_out[column or f"column {position + 1}"] = why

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
