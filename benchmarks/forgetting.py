"""Sweeps `buffer` on tasks in the given order and in reverse, and prints what each buffer keeps.

    python -m benchmarks.forgetting DATA... [--set KEY=VALUE]... [--out DIR]

Every sampler gets 200 rows. The winner is then also run with 50, and the paper's with 1,000.
"""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import sweeps
from sweeps.spec.options import parse_assignments

COLUMNS = ["buffer_bytes", "val_score", "val_f1", "f1", "forgetting"]


def in_order(files: list[Path], out: Path, settings: dict) -> pd.DataFrame:
    def swept(**axes: object) -> pd.DataFrame:
        store = f"sqlite:///{out.parent}/mlflow.db"
        return sweeps.run_sweep(
            "buffer", *files, out=out, tracking_uri=store, **settings | axes
        ).summary

    every = swept(buffer=200)
    small = swept(buffer=50, sampler=every["sampler"][0])
    large = swept(buffer=1000, sampler="mean-of-feature")
    rows = pd.concat([every, small, large]).drop_duplicates("trial").set_index("name")
    return rows[[*COLUMNS, *(column for column in rows if column.startswith("f1_task_"))]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, help="keeps the sweeps, so that they resume")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[])
    arguments = parser.parse_args()
    logging.getLogger("ids").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        for name, step in (("given", 1), ("reverse", -1)):
            out = (arguments.out or Path(scratch)).absolute() / name
            table = in_order(arguments.data[::step], out, parse_assignments(arguments.set))
            print(f"\n{name} order, the winner first\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
