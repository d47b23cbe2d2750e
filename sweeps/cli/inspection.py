"""`sweeps inspect`: what was read, and how."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from ids.contrastive.cost import sweep_bytes
from ids.flows.profile import profile
from ids.flows.table import FlowTable
from ids.flows.text import printable

_MOST_LISTED = 20
_MOST_GIVEAWAYS = 6


def show(table: FlowTable, as_json: bool) -> None:
    found = profile(table)
    shape = {count: found[count] for count in ("flows", "hosts", "pairs")}
    found["memory_bytes"] = sweep_bytes(features=len(found["features"]), **shape)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    console = Console()
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, lines in _sections(found):
        if lines:
            # A class name may have letters that the terminal's encoding lacks.
            text = "\n".join(map(printable, lines)).encode(console.encoding, "backslashreplace")
            grid.add_row(heading, Text(text.decode(console.encoding)))
    console.print(grid)


def _shortened(items: list[str], most: int = _MOST_LISTED) -> list[str]:
    hidden = len(items) - most
    return [*items[:most], f"and {hidden:,} more (see --json)"] if hidden > 0 else items


def _sections(found: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    flows, roles = found["flows"], found["roles"]
    yield "Data", [found["name"] + " (simulated traffic)" * found["simulated"]]
    yield "Format", [found["format"]]
    yield "Parts", _shortened(found["files"]) if len(found["files"]) > 1 else []
    yield "Not read", _shortened(found["passed_over"])
    yield "Flows", [f"{flows:,}; {found['duplicate_share']:.1%} duplicate an earlier one"]
    if found["hosts"]:
        yield "Hosts", [f"{found['hosts']:,}, in {found['pairs']:,} pairs"]
    else:
        yield "Hosts", [f"none, so only replay with edges=none can run: {found['address_hint']}"]
    if found["attacks"] is None:
        yield "Attacks", ["no labels: the flows can be scored, but not swept"]
    else:
        yield "Attacks", [f"{found['attacks']:,} ({found['attacks'] / flows:.1%})"]
        if unlabelled := found["unlabelled"]:
            yield (
                "Unlabelled",
                [f"{unlabelled:,} ({unlabelled / flows:.1%}): scored, but in no metric"],
            )
    digits = len(f"{flows:,}")
    yield "Classes", _shortened([f"{n:>{digits},}  {c}" for c, n in found["classes"].items()])
    yield "Columns", [f"{role.replace('_', ' ')}: {column}" for role, column in roles.items()]
    yield "No times", [found["no_time"]] if found["no_time"] else []
    yield "Features", [f"{len(found['features'])}: {', '.join(found['features'])}"]
    yield "Categorical", [", ".join(found["categorical"]) or "none"]
    by_reason = defaultdict(list)
    for column, why in found["left_out"].items():
        by_reason[why].append(column)
    yield "Left out", [f"{', '.join(_shortened(names))}: {why}" for why, names in by_reason.items()]
    yield "Repaired", list(_repairs(found)) or ["nothing"]
    giveaways = [_giveaway(**one) for one in found["giveaways"]]
    yield "Giveaways", _shortened(giveaways, _MOST_GIVEAWAYS) or ["none found"]
    yield "Warnings", found["warnings"]
    yield "Memory", [f"about {decimal(found['memory_bytes'])} for a local sweep"]


def _repairs(found: dict[str, Any]) -> Iterator[str]:
    for kind, cells in found["repairs"].items():
        columns = ", ".join(_shortened([f"{name} ({n:,})" for name, n in cells.items()]))
        yield f"cells {kind}: {columns}"
    if found["rows_skipped"]:
        yield f"rows skipped, as they hold no flow: {found['rows_skipped']:,}"


def _giveaway(kind: str, name: str, balanced_accuracy: float) -> str:
    use = "" if kind == "feature" else " (not a feature)"
    return f"{name}{use} alone gives {balanced_accuracy:.1%} balanced accuracy"
