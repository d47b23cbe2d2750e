"""File formats, declared as data. A new one is a module here and an entry in `FORMATS`."""

from collections.abc import Collection, Sequence

from ids.flows.formats.argus import ARGUS
from ids.flows.formats.base import Format, column_key, spelling_keys
from ids.flows.formats.cicflowmeter import CICFLOWMETER
from ids.flows.formats.netflow import NETFLOW
from ids.flows.formats.unsw import UNSW_NB15
from ids.flows.formats.zeek import ZEEK

OTHER = Format("table")  # any other table: the user names its columns
FORMATS = {form.name: form for form in (NETFLOW, UNSW_NB15, CICFLOWMETER, ZEEK, ARGUS, OTHER)}


def recognise(header: Sequence[str], named: Collection[str] = ()) -> Format | None:
    """The format that accounts for most of `header`, besides the columns that the user `named`."""
    keys = {column_key(name) for name in header} - {"", *map(column_key, named)}
    form = max(FORMATS.values(), key=lambda form: len(keys & form.feature_names.keys()))
    features = len(keys & form.feature_names.keys())
    known = (features + len(keys & form.reasons.keys())) / max(len(keys), 1)
    # Names such as `src_ip` and `protocol` are common, so a few of them prove nothing.
    if keys.intersection(spelling_keys(form.source)):
        convincing = (features >= 4 and known >= 0.5) or (features >= 1 and known == 1)
    else:
        convincing = features >= 4 and known >= 0.75
    return form if convincing else None
