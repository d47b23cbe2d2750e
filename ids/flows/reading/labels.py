"""From the text of label columns to attacks and their classes."""

import re
from collections.abc import Callable
from difflib import get_close_matches

import numpy as np

from ids.errors import InputError, unknown
from ids.flows.formats.base import Format
from ids.flows.options import ReadOptions, listed
from ids.flows.reading.cells import tidy
from ids.flows.reading.columns import Coded, narrowed
from ids.flows.reading.plan import MISSING
from ids.flows.table import BENIGN, UNLABELLED, Labels

ATTACK = "attack"  # the class of an attack whose kind is not given

Place = Callable[[int], str]  # a flow's file and row

_BLANK = ""
_NO_LABEL = {"no label", "needmanuallabel", "unlabeled", "unlabelled"}  # what exporters write
_UNDECIDED = {
    *("unknown", "outlier", "suspicious", "suspect", "background", "undecided", "unsure"),
    *("uncertain", "undefined", "unclassified"),
}
# The corrected CIC datasets add `Attempted` to flows that carried no attack, and call them benign.
_BENIGN = re.compile(
    r"(benign|normal)( traffic)?|legitimate|(non|not|no) ?(attack|malicious)|.+ attempted"
)
_USUAL = {BENIGN, "normal", "background"}  # which a format may have turned into `BENIGN` already
_ATTACK_WORDS = ("attack", "malicious", "anomaly", "anomalous", "abnormal")
_FLAGS = {
    **dict.fromkeys(("0", "false", "no"), BENIGN),
    **dict.fromkeys(("1", "true", "yes", *_ATTACK_WORDS), ATTACK),
}
_DOUBTFUL = re.compile(
    r"[-\d. ]+|.{1,2}|.*\b(unknown|unsure|uncertain|undefined|unclassified|suspicious|suspect"
    r"|maybe|possibl[ey]|probabl[ey]|tbd|todo|pending|other|background|benign|normal|clean|good"
    r"|safe|legit|harmless|none|not|non|no|negative|positive|false|total)\b.*"
    r"|(non|not|anti).*"
)
_KNOWN_ATTACK = re.compile(
    r"\b((web)?attack(s|er)?|victim|malicious|malware|intrusion|(d|dr)?dos|bot(net)?"
    r"|(\w*port|host|os|net)?scan(s|ning|ner)?|brute(force)?|patator|infilte?ration"
    r"|(sql)?injection|xss|heartbleed|exploits?|fuzz(ers?|ing)|recon(naissance)?|shellcode|worms?"
    r"|backdoors?|theft|ransom(ware)?|mitm|(syn|udp|tcp|icmp|http)?flood(ing)?|probing|mirai)\d*\b"
    r"|^(generic|analysis|password)$|^c&c"
)


class UnclearLabels(InputError):
    """It cannot be told which flows are attacks. They can be scored all the same."""


def is_benign(label: str) -> bool:
    return bool(_BENIGN.fullmatch(_spelled(label)))


def is_familiar_attack(label: str) -> bool:
    return bool(_KNOWN_ATTACK.search(_spelled(label)))


def _spelled(label: str) -> str:
    """Lower case, with one space for any run of spaces and dashes, in whatever encoding."""
    label = tidy(label)
    if label in MISSING or label == "<none>" or not label.strip("-"):
        return _BLANK
    if number := re.fullmatch(r"(-?\d+)(?:[.,]0*)?|(-?\d*[.,]\d+)", label):
        return number[1] or number[2].replace(",", ".")
    words = re.sub(r"ï¿½|â€“|[^\w&]|_", " ", label).casefold().split()
    return _BLANK if " ".join(words) in _NO_LABEL else " ".join(words) or label


def _named(form: Format) -> Callable[[str], str]:
    def name(label: str) -> str:
        label = _spelled(label)
        patterns = form.label_names.items()
        names = (name for pattern, name in patterns if re.search(rf"\b({pattern})\b", label))
        return BENIGN if _BENIGN.fullmatch(label) else next(names, label)

    return name


def read_labels(
    label: Coded | None, kinds: Coded | None, form: Format, options: ReadOptions, place: Place
) -> tuple[Labels | None, list[str]]:
    """The labels, and warnings about them. `kinds` is the column of attack classes."""
    name, neither = _named(form), set(map(_spelled, listed(options.unlabelled_label)))
    if label is None and kinds is not None and set(map(name, kinds.values)) != {_BLANK}:
        label, kinds = kinds, None
        if form.blank_class_is_benign:
            label = label.mapped(lambda kind: kind if name(kind) else BENIGN)
    if label is None or set(map(name, label.values)) == {_BLANK}:
        return None, []

    def listed_in(value: str) -> set[str]:
        """Of `neither`. As in a format's own patterns, `Background` finds `flow=Background-UDP`."""
        spelled = _spelled(value)
        if name(value) == spelled:
            return neither & {spelled}
        return {words for words in neither if f" {words} " in f" {spelled} "}

    benign = [name(value) for value in listed(options.benign_label)]
    met = {words for value in label.values for words in listed_in(value)}
    label = label.mapped(lambda value: UNLABELLED if listed_in(value) else name(value))
    others = set(label.values) - {BENIGN, UNLABELLED, *benign}
    warnings = _check_listed("benign_label", benign, {*label.values}, others)
    warnings += _check_listed("unlabelled_label", sorted(neither), met, others)
    if benign and not {*benign, BENIGN} & set(label.values):
        raise UnclearLabels(unknown("benign_label", benign[0], label.values))

    classes = label.mapped(_classes(label, benign, place).__getitem__)
    if classes.values == [UNLABELLED]:
        return None, warnings
    attack = ~np.isin(classes.values, (BENIGN, UNLABELLED))[classes.codes]
    warnings += [] if benign else _unfamiliar(classes, place)
    if kinds is not None:
        classes, disagreement = _with_kinds(classes, attack, kinds.mapped(name), place)
        warnings += disagreement
    return Labels(attack, classes.categorical()), warnings + _cut_short(classes, place)


def _check_listed(key: str, wanted: list[str], found: set[str], others: set[str]) -> list[str]:
    """A file may lack a listed label, but a typo would turn that label's flows into attacks."""
    absent = [value for value in wanted if value not in {*found, BENIGN}]
    for value in absent:
        if meant := get_close_matches(value, sorted((others | _USUAL) - {value}), n=1):
            raise UnclearLabels(unknown(key, value, meant))
    return [f"no flow has the label {value!r}, which {key} lists" for value in absent]


def _classes(label: Coded, benign: list[str], place: Place) -> dict[str, str]:
    """The class that each label stands for. One that could be either is refused."""
    # Beside `benign`, other words are kinds of attack. Beside 0 or `attack`, they are strays.
    names_kinds = BENIGN in label.values and not _FLAGS.keys() & set(label.values)
    classes = {}
    for value in label.values:
        if value == BENIGN or value in benign:
            classes[value] = BENIGN
        elif value in (_BLANK, UNLABELLED, *_UNDECIDED):
            classes[value] = UNLABELLED
        elif benign:
            classes[value] = ATTACK if value in _FLAGS else value
        elif value in _FLAGS:
            classes[value] = _FLAGS[value]
        elif not _doubtful(value) and (names_kinds or _KNOWN_ATTACK.search(value)):
            classes[value] = value
    if unclear := [value for value in label.values if value not in classes]:
        flow, value = min((label.first(value), value) for value in unclear[:100])
        raise UnclearLabels(
            f"{place(flow)}: the label {value[:40]!r} could mean benign or attack: correct it, "
            "list all benign labels in --set benign_label=A+B, or add it to unlabelled_label"
        )
    return classes


def _doubtful(label: str) -> bool:
    misspelt = get_close_matches(label, (BENIGN, "normal"), cutoff=0.75) or BENIGN.startswith(label)
    return bool(misspelt or _DOUBTFUL.fullmatch(label))


def _unfamiliar(classes: Coded, place: Place) -> list[str]:
    attacks = (name for name in classes.values if name not in (BENIGN, UNLABELLED))
    names = [name for name in attacks if not _KNOWN_ATTACK.search(name)]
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
    names_a_kind = ~says_benign & ~np.isin(kinds.values, (_BLANK, *_UNDECIDED))
    named = attack & names_a_kind[kinds.codes]
    # Benign flows may have kinds of their own, such as the service that they use.
    says_attack = np.array([is_familiar_attack(kind) for kind in kinds.values])
    benign = np.equal(classes.values, BENIGN)[classes.codes]
    disagree = (attack & says_benign[kinds.codes]) | (benign & says_attack[kinds.codes])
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
    if longer and name != BENIGN and classes.first(name) == last:
        return [f"{place(last)}: is the class {name!r} a cut-off {longer[0]!r}?"]
    return []
