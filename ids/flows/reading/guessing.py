"""What the columns of a table in no known format hold, judged by their names and their values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ids.flows.formats import OTHER
from ids.flows.formats.base import (
    ADDRESS,
    IDENTIFIER,
    PORT,
    RESTATES_LABEL,
    TIMESTAMP,
    Format,
    column_key,
    spelling_keys,
)
from ids.flows.options import ReadOptions
from ids.flows.reading.cells import HEAD_ROWS
from ids.flows.reading.labels import is_benign, is_familiar_attack
from ids.flows.reading.plan import LOOKS_LIKE_ADDRESS, MISSING, ROW_NUMBER
from ids.flows.reading.times import epoch_seconds
from ids.flows.table import Column, Labels

Head = Mapping[str, Sequence[str]]  # the first cells of each column

COUNTS_UP = "rises with the row, as a clock or a counter does"
HOLDS_TIMES = "holds timestamps, by a fault of the exporter"

_FROM = "(s|src|source|orig|origin|client|sender)"
_TO = "(d|r|dst|dest|destination|resp|respon|server|receiver)"
_SIDE = f"({_FROM}|{_TO}|local|remote)"
_UNIT = "(_?(s|ms|us|ns|secs?|(milli|micro|nano)?seconds|utc))?"
_MOMENT = "(start|end|begin|stop|finish|first|last|created|received)"
_CLOCK = "(time|date|datetime|ts|epoch)"


def _address_names(side: str, bare: str) -> tuple[str, ...]:
    ip = "(ip(v[46])?)"
    return (f"{side}{ip}(addr(ess)?)?|{ip}{side}(addr(ess)?|host)?", f"{side}addr(ess)?", bare)


# Patterns for a column's key, the likeliest first.
_ROLE_NAMES = {
    "source": _address_names(_FROM, f"{_FROM}host|origi?n?h|src|source|sa"),
    "destination": _address_names(_TO, f"{_TO}host|respo?n?h|dst|dest|destination|da"),
    "label": (
        *("labels?", "(attack|binary|class|flow)label|groundtruth"),
        *("is(attack|malicious|anomaly)", "class", "attack|malicious"),
    ),
    "attack_class": ("attack(type|cat|category|class|name)?|detailedlabel",),
    "time": (
        f"(flow|date|time)?(start|begin|first)(seen|switched)?(time(stamp)?|ts)?{_UNIT}",
        f"(ts|s?time|timestamp|datetime|frametime(epoch)?|eventstart){_UNIT}",
        f".*(start|first)(date|seen){_UNIT}",
    ),
    "source_port": (f"(l4|tcp)?{_FROM}(port|pt|p)",),
    "destination_port": (f"(l4|tcp)?({_TO}|ds)(port|pt|p)",),
    "flow_id": ("flowid|uid|uuid", "id"),
}
# Patterns for a whole name in snake case.
_NEVER_FEATURES = {
    RESTATES_LABEL: r".*(label|attack|malicious|anomal|threat).*|(sub_?)?(class|category)"
    r"(_name|_id)?|type|target|verdict|y|dataset|is_(benign|normal)|benign|normal|ground_?truth",
    PORT: rf"(.*_)?({_SIDE}|ds)?_?port(_?(num|number|no))?|port_{_SIDE}|(id_)?{_SIDE}_?pt?",
    ADDRESS: rf"(.*_)?{_SIDE}?_?((ip|mac)s?|ipv[46]|addr|address|host(_?name)?|oui|asn)"
    rf"|(ip|mac|eth)_{_SIDE}|{_SIDE}_?as|sa|da|src|dst|source|destination|(id_)?{_SIDE}_?h",
    TIMESTAMP: rf".*timestamp.*|te|([sl]_?)?time|date_?time|(.*_)?(date|ts|epoch){_UNIT}"
    rf"|(flow_|event_)?{_MOMENT}{_UNIT}|(.*_)?{_MOMENT}_?({_CLOCK}|seen|switched|offset|at){_UNIT}"
    rf"|{_CLOCK}_?{_MOMENT}(_seen)?{_UNIT}|(frame|event|capture|unix)_?time(_relative)?{_UNIT}"
    rf"|time{_UNIT}|flow_(start|end)_.*seconds",
    IDENTIFIER: r"(.*_)?(id|uid|uuid|guid|vlan|stream|checksum|(seq|ack)_raw)|flowid"
    r"|(.*_)?seq(_?(id|no|num|number))?",
}
# What such a column measures may look like a port or a counter by chance.
_MEASURE = re.compile(
    r"byt|octet|pkt|packet|dur|len|size|count|cnt|rate|load|ttl|win|flag|iat|mean|avg|std|min|max"
    r"|sum|tot|proto|tos|jit|loss|rtt|entropy|state|service|ratio|delta|delay|ps$"
)
# Wide enough that `1,024` and `1.2 M` are refused as numbers, and not quietly taken for categories.
_NUMBER = re.compile(
    r"[-+−]?([.,]?\d[\d.,'’\s]*(e[-+]?\d+|%|\s[a-zµ/]{1,6})?|0x[0-9a-f]+|inf|infinity)"
)
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ t+].*)?|(.*[ t:])?\d\d?:\d\d(:\d\d.*| ?[ap]m)?"
    r"|\d\d?[- ][a-z]{3}[- ]\d{2,4}"
)
_HARDWARE = re.compile(r"[0-9a-f]{2}([:-][0-9a-f]{2}){2}(([:-][0-9a-f]{2}){3})?")
_SERVICES = (21, 22, 23, 25, 53, 67, 80, 123, 137, 139, 161, 389, 443, 445, 502, 1883, 3389, 8080)
_YEARS = (946e6, 2.2e9)  # 2000 to 2039, in seconds
_ENOUGH = 20  # values, for a pattern among them not to be chance
_LONGEST_IDLE = 1e13  # microseconds: over a hundred days


def feature_name(column: str) -> str:
    return re.sub(r"[\W_]+", "_", column.casefold()).strip("_")


def _named(role: str, columns: Iterable[str]) -> str:
    """The column with the likeliest conventional name for `role`, if there is one."""
    keys = {column: column_key(column) for column in columns}
    found = (c for name in _ROLE_NAMES[role] for c, key in keys.items() if re.fullmatch(name, key))
    return next(found, "")


def conventional_hosts(header: Sequence[str]) -> bool:
    return bool(_named("source", header) and _named("destination", header))


def with_conventional_roles(form: Format, head: Head, options: ReadOptions) -> Format:
    """Fills the roles for which the file lacks the format's own column, and the user named none."""
    keys = set(map(column_key, head))
    taken = set(map(column_key, options.named_columns))
    if form.name != OTHER.name:
        taken |= form.reasons.keys() | form.feature_names.keys()
    free = [column for column in head if column_key(column) not in taken]
    found: dict[str, str] = {}
    for role in _ROLE_NAMES:
        own = keys.intersection(spelling_keys(getattr(form, role)))
        if role in options.roles or (own and form.name != OTHER.name):
            continue
        column = _named(role, free)
        if role == "attack_class" and not column:
            column = next((c for c in free if _is_class_column(c, head, found, options)), "")
        if role == "time" and not column and form.name == OTHER.name:
            times = (c for c in free if _by_values(c, _present(head[c])) == TIMESTAMP)
            column = next(times, "")
        if column:
            found[role] = column.replace("|", " ")
            free.remove(column)
    if len({"source", "destination"} & {*found, *options.roles}) == 1:
        found = {role: c for role, c in found.items() if role not in ("source", "destination")}
    return replace(form, **found)  # type: ignore[arg-type]


def _is_class_column(column: str, head: Head, found: dict[str, str], options: ReadOptions) -> bool:
    """Alone, a class column says what is an attack, so then its values are not proof enough."""
    labelled = "label" in found or options.label_column
    by_name = re.search("(class|category|type)$", column_key(column))
    if "label" in column_key(column) and not labelled:
        return False  # one of several, perhaps: the user says which
    return bool(labelled or by_name) and _names_classes(_present(head[column]))


def described(head: Head, typed: bool) -> Format:
    """A format for any other table. `typed` says that its numeric columns cannot turn to text."""
    features, words, undecided, left_out = [], [], [], {}
    reasons: list[str | None] = []
    for column, cells in head.items():
        if ROW_NUMBER.fullmatch(column_key(column)):
            continue
        name, values = feature_name(column), _present(cells)
        snake = feature_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column))
        by_name = (why for why, names in _NEVER_FEATURES.items() if re.fullmatch(names, snake))
        reasons.append(next(by_name, None) or _by_values(column, values, ADDRESS in reasons[-2:]))
        if why := reasons[-1]:
            left_out[name] = why
            continue
        features.append(name)
        if not are_numbers(values):
            words.append(name)
        elif not values or (not typed and not _without_zeros(values)):  # text may yet come
            undecided.append(name)
    return replace(
        OTHER,
        features=tuple(features),
        words=(*words, *undecided),
        codes=("protocol", "proto"),
        left_out=left_out,
        guessed=tuple(features),
        undecided=tuple(undecided),
        may_hold_times=tuple(name for name in features if name.startswith("idle")),
    )


def _present(cells: Iterable[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells if cell.strip() not in MISSING]


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return bool(values) and 2 * sum(bool(pattern.fullmatch(v)) for v in values) >= len(values)


def _without_zeros(values: list[str]) -> list[str]:
    """Some tables write 0 for whatever is unset, even text."""
    return [value for value in values if value not in ("0", "0.0")]


def are_numbers(cells: Iterable[str]) -> bool:
    values = _without_zeros(_present(cells))
    return not values or (_mostly(_NUMBER, values) and not _mostly(LOOKS_LIKE_ADDRESS, values))


def _names_classes(values: Iterable[str]) -> bool:
    distinct = set(values)
    if len(distinct) > HEAD_ROWS // 3:
        return False
    return any(map(is_benign, distinct)) or 2 * sum(map(is_familiar_attack, distinct)) > len(
        distinct
    )


def _by_values(column: str, values: list[str], after_address: bool = False) -> str | None:
    """Why a column with these values, in file order, is no feature."""
    filled = _without_zeros(values)
    for pattern, why in ((LOOKS_LIKE_ADDRESS, ADDRESS), (_DATE, TIMESTAMP), (_HARDWARE, ADDRESS)):
        if _mostly(pattern, filled):
            return why
    if not are_numbers(filled):
        if _names_classes(filled):
            return RESTATES_LABEL
        if all(value.startswith("[") for value in filled):
            return "a list"
        unique = len(filled) >= _ENOUGH and len(set(filled)) >= 0.95 * len(values)
        return IDENTIFIER if unique else None
    spelled = [value.replace(",", ".") for value in values]
    numbers = np.asarray(pd.to_numeric(spelled, errors="coerce"), float)
    numbers = numbers[np.isfinite(numbers)]
    measure = _MEASURE.search(column_key(column))
    if _are_times(numbers[numbers > 0]) and not (measure and numbers.max() < 1e12):
        return TIMESTAMP
    if measure or len(numbers) < 5:
        return None
    if _are_ports(numbers, after_address):
        return PORT
    return COUNTS_UP if _counts_up(numbers) else None


def _are_times(numbers: np.ndarray) -> bool:
    """Seconds since 1970, or thousandths of them and so on, within a few years of each other."""
    if not len(numbers) or not 0 <= np.log10(np.median(numbers) / _YEARS[0]) % 3 < 0.4:
        return False
    seconds = epoch_seconds(numbers)
    middle = np.median(seconds)
    return _YEARS[0] < middle < _YEARS[1] and np.mean(abs(seconds - middle) < 1e8) >= 0.9


def _are_ports(numbers: np.ndarray, after_address: bool) -> bool:
    """Mostly well-known services, or numbers that clients draw at random."""
    if (numbers % 1).any() or numbers.min() < 0 or numbers.max() >= 1 << 16:
        return False
    drawn = np.unique(numbers[numbers >= 1 << (10 if after_address else 15)])
    drawn = drawn if numbers.max() >= 1 << 15 else drawn[:0]
    likely = int(np.isin(numbers, _SERVICES).sum()) + len(drawn)
    return likely >= (0.7 if after_address and len(drawn) else 0.45) * len(numbers)


def _counts_up(numbers: np.ndarray) -> bool:
    if len(numbers) < _ENOUGH or 2 * len(np.unique(numbers)) < len(numbers):
        return False
    ranks = pd.Series(numbers).rank()
    return np.corrcoef(ranks, np.arange(len(numbers)))[0, 1] > 0.98


def ruled_out(features: dict[str, Column], form: Format, labels: Labels | None) -> dict[str, str]:
    """The features that turn out to be none once all their values are known, and why."""
    timed = [name for name in form.may_hold_times if isinstance(features.get(name), np.ndarray)]
    faulty = any(((features[n] > _LONGEST_IDLE) & (features[n] < np.inf)).any() for n in timed)
    reasons = dict.fromkeys(timed, HOLDS_TIMES) if faulty else {}
    sides = (labels.benign, labels.attack) if labels and form.guessed else ()
    for name in (name for name in form.guessed if name in features and name not in reasons):
        column, why = features[name], None
        if name in form.undecided:
            why = _by_values(name, _spread(column))
        if isinstance(column, pd.Categorical) and _names_classes(_present(column.categories[:200])):
            why = RESTATES_LABEL
        if sides and not _MEASURE.search(name) and _restates(column, *sides):
            why = RESTATES_LABEL
        if why:
            reasons[name] = why
    return reasons


def _spread(column: Column) -> list[str]:
    """Some values from all over a column, without the placeholder that it starts with."""
    values = pd.Series(column).dropna()
    values = values[values != column[0]]
    return _present(map(str, values.iloc[:: len(values) // HEAD_ROWS + 1]))


def _restates(column: Column, benign: np.ndarray, attack: np.ndarray) -> bool:
    """Whether all benign flows have one value, and all attacks a few others, as a class has."""
    values = column.codes if isinstance(column, pd.Categorical) else np.nan_to_num(column, nan=-1)
    usual = values == values[benign.argmax()]
    if min(benign.sum(), attack.sum()) < _ENOUGH or (benign & ~usual).any():
        return False
    return not (attack & usual).any() and 4 * len(pd.unique(values[attack])) <= min(
        attack.sum(), 200
    )
