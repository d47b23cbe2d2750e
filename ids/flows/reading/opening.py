"""The files that hold flows, each opened by the reader of its container."""

import re
from contextlib import closing
from pathlib import PurePosixPath

from ids.errors import InputError, NoFlows, OtherLog
from ids.flows.formats import FORMATS
from ids.flows.options import ReadOptions
from ids.flows.reading.cells import Opened, decode
from ids.flows.reading.choosing import holds_flows
from ids.flows.reading.delimited import HEAD_BYTES, NULS, DelimitedFile, first_lines
from ids.flows.reading.json_records import JsonFile
from ids.flows.reading.parts import Part, Source, chunks, unzipped
from ids.flows.reading.records import ParquetFile

_ABOUT_THE_DATA = re.compile(r"(readme|licen[sc]e|(tag)?manifest|furtherinformation).*", re.I)
_FLOW_LOG = re.compile("|".join(form.log_name for form in FORMATS.values() if form.log_name))
_ANY_LOG = re.compile(r".*\.(log|json)\b.*")


def open_all(source: Source, options: ReadOptions) -> tuple[list[Opened], list[str]]:
    """The parts that hold flows, and the names of the other files."""
    parts, passed_over = [], list(source.passed_over)
    for file in source.files:
        inside, others = unzipped(file)
        parts += inside
        passed_over += others
    if len(parts) == 1:
        return [_open(parts[0], options)], passed_over

    names = [PurePosixPath(part.name).name for part in parts]
    logs = [bool(_FLOW_LOG.fullmatch(name) and _ANY_LOG.fullmatch(name)) for name in names]
    from_a_sensor, opened = any(logs), []
    wrong: OtherLog | None = None
    for part, name, is_flow_log in zip(parts, names, logs, strict=True):
        # A name is only a reason to look: `license-server.csv` may well hold flows.
        other_log = from_a_sensor and not is_flow_log and _ANY_LOG.fullmatch(name)
        doubtful = bool(other_log or _ABOUT_THE_DATA.fullmatch(name))
        try:
            file_opened = _open_if_flows(part, options, doubtful)
        except OtherLog as error:
            file_opened, wrong = None, wrong or error
        if file_opened:
            opened.append(file_opened)
        else:
            passed_over.append(part.name)
    if not opened:
        raise wrong or NoFlows(f"{source.name}: none of its {len(parts):,} files has flows")
    return opened, passed_over


def _open_if_flows(part: Part, options: ReadOptions, doubtful: bool) -> Opened | None:
    try:
        file = _open(part, options)
    except InputError as error:
        if doubtful or (isinstance(error, NoFlows) and not isinstance(error, OtherLog)):
            return None
        raise
    return file if not doubtful or holds_flows(file.header, options) else None


def _open(part: Part, options: ReadOptions) -> Opened:
    if part.starts_with(b"PAR1"):
        return ParquetFile(part, options)
    with closing(chunks(part, 1024, options.encoding)) as pieces:
        raw = next(pieces, (b"", 0))[0]
    # Text with a run of NULs is no UTF-16, which has them singly, and no packet capture.
    if re.fullmatch(rb"[^\0-\x08]*\0{8,}[^\0-\x08]*", raw) and b"ustar" not in raw:
        raise InputError(f"{part.name} {NULS}")
    if b"\0" in raw[:512].partition(b"\n")[0] or raw.count(0) > 8:
        raise InputError(
            f"{part.name} is not UTF-8 text: if it is UTF-16, add --set encoding=utf-16; a packet "
            "capture needs a flow exporter first, and an archive other than zip needs unpacking"
        )
    start = decode(raw).lstrip()
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{part.name} is a Git LFS pointer: fetch the file with `git lfs pull`")
    if re.search(r'\A\{|\A\[\s*(\]|No matching)|^(\{"|\[\s*\{)', start, re.MULTILINE):
        return JsonFile(part, start, options)
    head = first_lines(part, options.encoding)
    if len(head) < HEAD_BYTES and re.fullmatch(r"\s*(#[^\r\n]*+\s*)*", decode(head)):
        raise NoFlows(f"{part.name} is empty, or has only comments")
    return DelimitedFile(part, head, options)
