"""From the text of label columns to attacks and their classes."""

import re
from collections.abc import Callable
from difflib import get_close_matches

import numpy as np

from ids.errors import InputError, unknown
from ids.flows.formats.base import Format
from ids.flows.options import listed
from ids.flows.reading.cells import tidy
from ids.flows.reading.columns import Coded, narrowed
from ids.flows.reading.plan import MISSING
from ids.flows.table import BENIGN, Labels

ATTACK = "attack"  # the class of an attack whose kind is not given

Place = Callable[[int], str]  # a flow's file and row

_BLANK = ""
_UNLABELLED = {"no label", "needmanuallabel", "unlabeled", "unlabelled"}  # what exporters write
_BENIGN_WORDS = ("benign", "normal", "legitimate", "benign traffic", "normal traffic")
_FLAGS = {
    **dict.fromkeys(("0", "false", "no"), BENIGN),
    **dict.fromkeys(("1", "true", "yes", "attack", "malicious", "anomaly", "anomalous"), ATTACK),
}
_DOUBTFUL = re.compile(
    r"[-\d. ]+|.{1,2}|.*\b(unknown|unsure|uncertain|undefined|unclassified|suspicious|suspect"
    r"|maybe|possibl[ey]|probabl[ey]|tbd|todo|pending|other|background|benign|normal|clean|good"
    r"|safe|legit|harmless|none|not|non|no|negative|positive|false|total)\b.*"
)
_KNOWN_ATTACK = re.compile(
    r"attack|malicious|malware|intrusion|d?dos\b|drdos|\bbot|scan|brute|patator|infilt|inject|xss"
    r"|heartbleed|exploit|fuzz|recon|shellcode|worm|backdoor|theft|ransom|mitm|flood|^generic$"
    r"|^analysis$|^password$|^c&c"
)


def _spelled(label: str) -> str:
    """Lower case, with one space for any run of spaces and dashes, in whatever encoding."""
    label = tidy(label)
    if label in MISSING:
        return _BLANK
    if number := re.fullmatch(r"(-?\d+)(?:[.,]0*)?|(-?\d*[.,]\d+)", label):
        return number[1] or number[2].replace(",", ".")
    words = re.sub(r"ï¿½|â€“|[^\w&]|_", " ", label).casefold().split()
    return _BLANK if " ".join(words) in _UNLABELLED else " ".join(words) or label


def _named(form: Format) -> Callable[[str], str]:
    def name(label: str) -> str:
        label = _spelled(label)
        names = (name for pattern, name in form.label_names.items() if re.search(pattern, label))
        return BENIGN if label in _BENIGN_WORDS else next(names, label)

    return name


def read_labels(
    label: Coded | None, kinds: Coded | None, form: Format, benign_label: str, place: Place
) -> tuple[Labels | None, list[str]]:
    """The labels, and warnings about them. `kinds` is the column of attack classes."""
    name = _named(form)
    label, kinds = (column and column.mapped(name) for column in (label, kinds))
    if label is None and kinds is not None and kinds.values != [_BLANK]:
        label, kinds = kinds, None
        if form.blank_class_is_benign:
            label = label.mapped(lambda kind: kind or BENIGN)
    if label is None or label.values == [_BLANK]:
        return None, []

    class_of = _classes(label, [name(value) for value in listed(benign_label)], place)
    classes = label.mapped(class_of.__getitem__)
    attack = np.array([value != BENIGN for value in classes.values])[classes.codes]
    warnings = [] if benign_label else _unfamiliar(classes, place)
    if kinds is not None:
        classes, disagreement = _with_kinds(classes, attack, kinds, place)
        warnings += disagreement
    return Labels(attack, classes.categorical()), warnings + _cut_short(classes, place)


def _classes(label: Coded, benign: list[str], place: Place) -> dict[str, str]:
    """The class that each label stands for. One that could be either is refused."""
    if benign and not {*benign, BENIGN} & set(label.values):
        raise unknown("benign_label", benign[0], label.values)
    # Beside `benign`, other words are kinds of attack. Beside 0 or `attack`, they are strays.
    names_kinds = BENIGN in label.values and not _FLAGS.keys() & set(label.values)
    classes = {}
    for value in label.values:
        if value == BENIGN or value in benign:
            classes[value] = BENIGN
        elif benign and value:
            classes[value] = ATTACK if value in _FLAGS else value
        elif value in _FLAGS:
            classes[value] = _FLAGS[value]
        elif value and not _doubtful(value) and (names_kinds or _KNOWN_ATTACK.search(value)):
            classes[value] = value
    if unclear := [value for value in label.values if value not in classes]:
        flow, value = min((label.first(value), value) for value in unclear[:100])
        if value == _BLANK:
            raise InputError(
                f"{place(flow)}: the label is missing, or the row is cut short: fill it in or "
                "remove the row"
            )
        raise InputError(
            f"{place(flow)}: the label {value[:40]!r} could mean benign or attack: correct it, or "
            "list all benign labels in --set benign_label=A+B"
        )
    return classes


def _doubtful(label: str) -> bool:
    misspelt = get_close_matches(label, (BENIGN, "normal"), cutoff=0.75) or BENIGN.startswith(label)
    return bool(misspelt or _DOUBTFUL.fullmatch(label))


def _unfamiliar(classes: Coded, place: Place) -> list[str]:
    names = [name for name in classes.values if name != BENIGN and not _KNOWN_ATTACK.search(name)]
    if not names:
        return []
    quoted = ", ".join(repr(name[:40]) for name in names[:5]) + ", …" * (len(names) > 5)
    return [
        f"{place(classes.first(names[0]))}: took the labels {quoted} for attacks; "
        "--set benign_label=A+B says which are benign"
    ]


def _with_kinds(
    classes: Coded, attack: np.ndarray, kinds: Coded, place: Place
) -> tuple[Coded, list[str]]:
    """The label says whether a flow is an attack; the class column only says which."""
    says_benign = np.array([_FLAGS.get(kind, kind) == BENIGN for kind in kinds.values])
    says_attack = ~says_benign & (np.array(kinds.values) != _BLANK)
    named = attack & says_attack[kinds.codes]
    disagree = np.where(attack, says_benign[kinds.codes], says_attack[kinds.codes])
    warnings = []
    if disagree.any():
        flow = int(disagree.argmax())
        warnings.append(
            f"{place(flow)}: labelled {ATTACK if attack[flow] else BENIGN} but of class "
            f"{kinds.values[kinds.codes[flow]][:40]!r}; the label is used "
            f"(flows like it: {disagree.sum():,})"
        )
    values = classes.values + kinds.values
    codes = np.where(named, narrowed(kinds.codes, len(values)) + len(classes.values), classes.codes)
    return _occurring(Coded(values, codes)), warnings


def _occurring(column: Coded) -> Coded:
    occurs = np.zeros(len(column.values), bool)
    occurs[column.codes] = True
    values = [value for value, found in zip(column.values, occurs, strict=True) if found]
    return Coded(values, narrowed(np.cumsum(occurs) - 1, len(values))[column.codes]).mapped(str)


def _cut_short(classes: Coded, place: Place) -> list[str]:
    """A file cut inside its last cell has the right number of cells."""
    last = len(classes.codes) - 1
    name = classes.values[classes.codes[last]]
    longer = [other for other in classes.values if other != name and other.startswith(name)]
    if longer and classes.first(name) == last:
        return [f"{place(last)}: is the class {name!r} a cut-off {longer[0]!r}?"]
    return []
