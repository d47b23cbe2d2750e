"""One plan for each part, checked against the others before any part is read."""

from collections.abc import Sequence
from dataclasses import replace

from ids.errors import InputError, UnknownColumn, unknown
from ids.flows.formats import OTHER
from ids.flows.formats.base import Format, column_key
from ids.flows.options import Learnt, ReadOptions
from ids.flows.reading.cells import Opened
from ids.flows.reading.choosing import choose_format, known_format
from ids.flows.reading.guessing import Head
from ids.flows.reading.json_records import JsonFile
from ids.flows.reading.plan import IDENTIFIERS, MISSING, Plan, plan_columns
from ids.flows.text import printable


def plan_parts(
    files: list[Opened], options: ReadOptions, learnt: Learnt | None, identifiers: bool
) -> tuple[ReadOptions, list[Plan]]:
    """The options that apply, a model's included, and each file's plan."""
    first, learnt = files[0], learnt or Learnt()
    columns = {column_key(column): printable(column) for file in files for column in file.header}
    inherited = learnt.options_for(lambda column: column_key(column) in columns)
    options = replace(inherited, **options.given)
    for named in options.named_columns:
        if column_key(named) not in columns:
            raise UnknownColumn(f"{first.name}: {unknown('column', named, columns.values())}")

    heads = [_head(file) for file in files]
    form = _common_format(files, heads, options, learnt)
    head = _joined(heads) if form is OTHER else dict(heads[0])
    expected = [column for file in files if isinstance(file, JsonFile) for column in file.header]
    absent = [name for name in learnt.features if column_key(name) not in columns]
    if expected and form is OTHER and 2 * len(absent) < len(learnt.features):
        # A JSON record leaves out what is unset, and so may a whole file.
        expected += absent
        head |= {name: [] for name in absent}
    for file in files:
        if isinstance(file, JsonFile):
            file.expect(expected)
    form = choose_format(first.name, form, head, all(f.typed for f in files), options, learnt)

    plans = [
        plan_columns(file.name, file.header, form, options, learnt.features, identifiers)
        for file in files
    ]
    for file, plan in zip(files[1:], plans[1:], strict=True):
        _require_columns(file, plan, first, plans[0])
        _require_columns(first, plans[0], file, plan)
    return options, plans


def _head(file: Opened) -> Head:
    rows = file.head()
    return {column: [row[at] for row in rows] for at, column in enumerate(file.header)}


def _joined(heads: list[Head]) -> dict[str, Sequence[str]]:
    """Each column's cells, from the first part that has values in it."""
    names: dict[str, str] = {}
    joined: dict[str, Sequence[str]] = {}
    for column, cells in (item for head in heads for item in head.items()):
        name = names.setdefault(column_key(column), column)
        if all(cell in MISSING for cell in joined.get(name, ())):
            joined[name] = cells
    return joined


def _common_format(
    files: list[Opened], heads: list[Head], options: ReadOptions, learnt: Learnt
) -> Format:
    form = known_format(files[0].name, heads[0], options, learnt.format)
    for file, head in zip(files[1:], heads[1:], strict=True):
        if (own := known_format(file.name, head, options, form.name)) is not form:
            raise InputError(f"{file.name} is {own.name}, but {files[0].name} is {form.name}")
    return form


def _require_columns(file: Opened, plan: Plan, other: Opened, other_plan: Plan) -> None:
    own = _essential(plan)
    if lacking := [column for use, column in _essential(other_plan).items() if use not in own]:
        raise InputError(
            f"{file.name} lacks columns that {other.name} has: read them apart, or add "
            f"--set ignore_columns={'+'.join(lacking)!r}"
        )


def _essential(plan: Plan) -> dict[str, str]:
    """The columns that all parts must have, by what they are used as."""
    optional = ("time", "dataset", *IDENTIFIERS)
    uses = {f"role {role}": at for role, at in plan.roles.items() if role not in optional}
    if "role end" in uses:
        uses[plan.format.duration] = uses.pop("role end")
    return {use: plan.header[at] for use, at in (uses | plan.numbers | plan.words).items()}
