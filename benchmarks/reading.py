"""Reading each kind of file, at two sizes, against pyarrow's bare parse of the larger.

    python -m benchmarks.reading [--flows 100000] [--seed N] [FILE...]

NetFlow is simulated. Each FILE, a real CSV or log of any format, has its rows repeated to the size.
"""

import gzip
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.measuring import REAL_FLOWS, Cost, cost_of, in_fresh_process, parser_for
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic

EXCERPTS = (
    "unsw-nb15-head.csv",
    "forms/cicids2017-friday-head.csv",
    "iot23-conn.log.labeled",
    "forms/ctu13.binetflow",
)
Reader = Callable[[Path], object]


def simulated(folder: Path, traffic: Traffic) -> Iterator[tuple[Path, Reader]]:
    csv = traffic.write_csv(folder / "netflow.csv")
    yield csv, pyarrow.csv.read_csv
    with csv.open("rb") as plain, gzip.open(folder / "netflow.csv.gz", "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)
    yield folder / "netflow.csv.gz", pyarrow.csv.read_csv
    frame = traffic.frame()
    frame.to_parquet(folder / "netflow.parquet")
    yield folder / "netflow.parquet", pyarrow.parquet.read_table
    frame.to_json(folder / "netflow.jsonl", orient="records", lines=True)
    yield folder / "netflow.jsonl", pyarrow.json.read_json


def repeated(folder: Path, excerpt: Path, flows: int) -> tuple[Path, Reader]:
    lines = excerpt.read_bytes().splitlines(keepends=True)
    top = [*takewhile(lambda line: line.startswith(b"#"), lines)] or lines[:1]
    rows = [line for line in lines[len(top) : -1] if not line.startswith(b"#")]
    (folder / excerpt.name).write_bytes(b"".join([*top, *islice(cycle(rows), flows)]))
    return folder / excerpt.name, partial(_bare_parse, len(top), "\t" if b"\t" in rows[0] else ",")


def _bare_parse(skipped: int, delimiter: str, path: Path) -> object:
    reading = pyarrow.csv.ReadOptions(skip_rows=skipped, autogenerate_column_names=True)
    return pyarrow.csv.read_csv(path, reading, pyarrow.csv.ParseOptions(delimiter=delimiter))


def costs(flows: int, seed: int, excerpts: list[Path]) -> dict[str, tuple[Cost, Cost]]:
    with TemporaryDirectory() as scratch:
        files = [*simulated(Path(scratch), Traffic(flows, 2000, 8000, seed=seed))]
        files += [repeated(Path(scratch), excerpt, flows) for excerpt in excerpts]
        return {
            path.name: tuple(in_fresh_process(cost_of, read, path) for read in (read_flows, bare))
            for path, bare in files
        }


def main() -> None:
    parser = parser_for(__doc__)
    present = [REAL_FLOWS / name for name in EXCERPTS if (REAL_FLOWS / name).exists()]
    parser.add_argument("excerpts", nargs="*", type=Path, default=present, metavar="FILE")
    parser.add_argument("--flows", type=int, default=100_000, help="of the smaller files")
    arguments = parser.parse_args()
    small, large = (costs(n * arguments.flows, arguments.seed, arguments.excerpts) for n in (1, 10))
    print(f"{arguments.flows:,} flows; ten times as many; pyarrow on those")
    for name, (ours, bare) in large.items():
        figures = "".join(f"{cost!s:>20}" for cost in (small[name][0], ours, bare))
        print(f"{name:<32}{figures}  ours takes {ours.seconds / bare.seconds:.1f}× as long")


if __name__ == "__main__":
    main()
