"""File formats, declared as data. A new one is a module here and an entry in `FORMATS`."""

from collections.abc import Collection, Sequence

from ids.flows.formats.argus import ARGUS
from ids.flows.formats.base import Format, column_key, spelling_keys
from ids.flows.formats.cicflowmeter import CICFLOWMETER, PYTHON_CICFLOWMETERS
from ids.flows.formats.luflow import LUFLOW
from ids.flows.formats.netflow import NETFLOW
from ids.flows.formats.nfdump import NFDUMP
from ids.flows.formats.nfstream import NFSTREAM
from ids.flows.formats.suricata import SURICATA
from ids.flows.formats.toniot import TON_IOT
from ids.flows.formats.unsw import UNSW_NB15
from ids.flows.formats.vpc import VPC
from ids.flows.formats.zeek import ZEEK

OTHER = Format("table")  # any other table: its columns are judged by their names and values
FORMATS = {
    form.name: form
    for form in (
        *(NETFLOW, UNSW_NB15, CICFLOWMETER, *PYTHON_CICFLOWMETERS.values(), ZEEK, ARGUS),
        *(SURICATA, NFDUMP, NFSTREAM, VPC, TON_IOT, LUFLOW, OTHER),
    )
}


def recognise(header: Sequence[str], named: Collection[str] = ()) -> Format | None:
    """The format that accounts for most of `header`, besides the columns that the user `named`."""
    every = {column_key(name) for name in header} - {""}
    keys = every - set(map(column_key, named))

    def features(form: Format) -> int:
        return len(keys & form.feature_names.keys())

    def fits(form: Format) -> bool:
        found = features(form)
        known = (found + len(keys & form.reasons.keys())) / max(len(keys), 1)
        source = every.intersection(spelling_keys(form.source))
        if form.signature:
            signed = every.intersection(spelling_keys(form.signature))
            if source:
                return bool(signed) and (found >= 8 or (found >= 2 and known >= 0.5))
            return bool(signed and named) and found >= 4 and known >= 0.9
        # Names such as `src_ip` and `protocol` are common, so a few of them prove nothing.
        if source and found >= 1 and known == 1:
            return True
        if source and (found >= 8 or not source & {"srcip", "sourceip"}):
            return found >= 4 and known >= 0.5
        return found >= 4 and known >= (0.8 if source else 0.75)

    return max(filter(fits, FORMATS.values()), key=features, default=None)
