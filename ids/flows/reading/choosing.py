"""The format that a file is read in: from its columns, what the user said, and a model."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ids.errors import InputError
from ids.flows.formats import FORMATS, OTHER, recognise
from ids.flows.formats.base import Format, column_key, spelling_keys
from ids.flows.formats.cicflowmeter import CICFLOWMETER, PYTHON_CICFLOWMETERS
from ids.flows.options import Learnt, ReadOptions, listed
from ids.flows.reading.guessing import (
    Head,
    conventional_hosts,
    described,
    feature_name,
    with_conventional_roles,
)

_CICFLOWMETERS = {form.name: form for form in (CICFLOWMETER, *PYTHON_CICFLOWMETERS.values())}
_SMALLEST_PACKET = 20  # bytes: an IP header


def holds_flows(header: Sequence[str], options: ReadOptions) -> bool:
    named = set(map(column_key, options.roles.values()))
    found = named.intersection(map(column_key, header))
    return bool(found or recognise(header, options.named_columns) or conventional_hosts(header))


def known_format(name: str, head: Head, options: ReadOptions, expected: str = "") -> Format:
    """`OTHER` if none fits. `expected` names the format to take where the values leave a doubt."""
    form = recognise([*head], options.named_columns) or OTHER
    return _which_cicflowmeter(name, head, options, expected) if form is CICFLOWMETER else form


def _which_cicflowmeter(name: str, head: Head, options: ReadOptions, expected: str) -> Format:
    if options.duration_unit:
        return PYTHON_CICFLOWMETERS[options.duration_unit]
    cells = {column_key(column): pd.Series(values, dtype="str") for column, values in head.items()}

    def numbers(key: str) -> pd.Series:
        text = cells.get(key, pd.Series(dtype="str"))
        return pd.to_numeric(text.str.replace(",", "."), errors="coerce")

    packets, duration = numbers("totfwdpkts"), numbers("flowduration")
    counts_payload = (numbers("totlenfwdpkts") / packets < _SMALLEST_PACKET).any()
    if "totfwdpkts" not in cells or counts_payload:
        return CICFLOWMETER
    # Every version gives rates by the second, so this is near 1 or near a million.
    units = numbers("flowpktss") * duration / packets.add(numbers("totbwdpkts"), fill_value=0)
    units = units[units > 0].median()
    if units < 1e3 or (pd.isna(units) and ((duration - duration.round()).abs() > 1e-3).any()):
        return PYTHON_CICFLOWMETERS["seconds"]
    if "flow_duration" not in map(str.casefold, head):
        return _CICFLOWMETERS.get(expected, CICFLOWMETER) if pd.isna(units) else CICFLOWMETER
    if units >= 1e3 or duration.empty:
        return PYTHON_CICFLOWMETERS["microseconds"]
    if expected in _CICFLOWMETERS:
        return _CICFLOWMETERS[expected]
    raise InputError(
        f"{name} is from Python's cicflowmeter, which writes seconds or, in older versions, "
        "microseconds: add --set duration_unit=seconds or --set duration_unit=microseconds"
    )


def choose_format(
    name: str, form: Format, head: Head, typed: bool, options: ReadOptions, learnt: Learnt
) -> Format:
    """The known format `form` or, for `OTHER`, a description of this table, as it is to be read."""
    keys = set(map(column_key, head))
    if form is OTHER and (own := FORMATS.get(learnt.format)) and _has_all(own, keys, learnt):
        form = own
    if form is OTHER:
        if not (options.roles or conventional_hosts([*head]) or _has_all(form, keys, learnt)):
            known = ", ".join(n for n, f in FORMATS.items() if f.features and "(" not in n)
            columns = ", ".join(repr(column[:30]) for column in [*head][:6])
            raise InputError(
                f"{name} is in no known format ({known}); its columns are {columns}"
                f"{', …' * (len(head) > 6)}. If it holds flows, add --set source_column=NAME "
                "--set destination_column=NAME --set label_column=NAME"
            )
        form = described(head, typed)
    if form.name != learnt.format and {form.name, learnt.format} <= _CICFLOWMETERS.keys():
        raise InputError(
            f"{name} is from {form.name}, but the model learnt from {learnt.format}, which has "
            "the same columns in other units: export the flows with the same tool"
        )
    form = _amended(with_conventional_roles(form, head, options), options)
    return _as_learnt(form, head, learnt) if learnt.features else form


def _amended(form: Format, options: ReadOptions) -> Format:
    text, extra = (
        [form.feature_names.get(column_key(c), feature_name(c)) for c in listed(columns)]
        for columns in (options.text_columns, options.extra_columns)
    )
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
    form = replace(
        form,
        **named,  # type: ignore[arg-type]
        features=(*form.features, *added),
        words=(*form.words, *text),
        left_out=form.left_out | left_out,
        time_unit=form.time_unit or (1.0 if options.time_column else None),
    )
    return _settled(form, extra + text, decided=text)


def _settled(form: Format, kept: Sequence[str], decided: Sequence[str]) -> Format:
    """Values can no longer rule out the features `kept`, or change the kind of those `decided`."""
    return replace(
        form,
        guessed=tuple(name for name in form.guessed if name not in kept),
        may_hold_times=tuple(name for name in form.may_hold_times if name not in kept),
        undecided=tuple(name for name in form.undecided if name not in decided),
    )


def _offered(form: Format, keys: set[str]) -> set[str]:
    offered = {name for key, name in form.feature_names.items() if key in keys}
    return offered | {form.duration} if keys.intersection(spelling_keys(form.end)) else offered


def _has_all(form: Format, keys: set[str], learnt: Learnt) -> bool:
    absent = set(learnt.features) - _offered(form, keys)
    return bool(learnt.features) and keys.issuperset(map(column_key, absent))


def _as_learnt(form: Format, head: Head, learnt: Learnt) -> Format:
    keys = set(map(column_key, head))
    offered = _offered(form, keys)
    is_table = form.name == OTHER.name
    features = form.features
    if is_table or (_has_all(form, keys, learnt) and not offered.issuperset(learnt.features)):
        # The model learnt these columns as a plain table's, whatever they would be taken for now.
        features = tuple(name for name in learnt.features if column_key(name) in keys)
        unused = {
            c: "not a feature of the model" for c in head if column_key(c) not in form.reasons
        }
        if not _has_all(OTHER, keys, learnt):
            # Another network's table, which a model may learn or read by its shared quantities.
            features += tuple(name for name in form.features if name not in features)
        left_out = unused | form.left_out
        form = replace(form, name=OTHER.name, left_out=left_out, shared={}, value_names={})
    elif not offered.issuperset(learnt.features):
        return form
    words = [name for name in form.words if name not in learnt.features]
    form = replace(form, features=features, words=(*words, *sorted(learnt.text)))
    return _settled(form, learnt.features, decided=learnt.features)
