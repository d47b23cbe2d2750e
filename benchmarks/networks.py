"""The command line of the benchmarks that train on an earlier file, and score later ones."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sweeps.spec.options import parse_assignments


def parser_of_networks(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    repeatable = {"action": "append", "default": []}
    parser.add_argument("--set", metavar="KEY=VALUE", **repeatable)
    parser.add_argument("--earlier", metavar="NETWORK=FILE", **repeatable)
    parser.add_argument("--later", metavar="NETWORK=FILE", **repeatable)
    parser.add_argument(
        "--read", metavar="NETWORK=KEY=VALUE", help="a reading option", **repeatable
    )
    return parser


def networks(arguments: argparse.Namespace) -> Iterator[tuple[str, Path, list[Path], dict]]:
    """Each one's name, earlier file, later files and settings."""
    earlier, later, reading = map(_by_network, (arguments.earlier, arguments.later, arguments.read))
    for folder in filter(Path.is_dir, arguments.folder.iterdir()):
        earlier[folder.name] += map(str, folder.glob("earlier*"))
        later[folder.name] += map(str, sorted(folder.glob("later*")))
    for name in sorted(earlier.keys() | later.keys()):
        if len(earlier[name]) != 1 or not later[name]:
            print(f"{name} is left out: it needs one earlier file, and at least one later")
            continue
        settings = parse_assignments(arguments.set + reading[name])
        yield name, Path(earlier[name][0]), [Path(path) for path in later[name]], settings


def _by_network(assignments: list[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for network, _, value in (assignment.partition("=") for assignment in assignments):
        found[network].append(value)
    return found
