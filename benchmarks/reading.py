"""Reading each kind of file, at two sizes, against pyarrow's bare parse of the larger.

    python -m benchmarks.reading [--flows 100000] [--seed N] [FILE...]

NetFlow is simulated. Each FILE, a real CSV or log of any format, has its rows repeated to the size.
The ratio is of processor time, which other work on the machine disturbs least.
"""

import gzip
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle, islice, takewhile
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
    "exports/suricata-flows.json",
    "exports/nfdump.csv",
    "exports/nfstream.csv",
    "exports/vpc.log",
    "later/ton-iot/earlier.csv.gz",
    "later/luflow/earlier.csv.gz",
    "later/westermo/earlier.csv.gz",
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
    with pyarrow.input_stream(excerpt) as file:
        lines = file.read().splitlines(keepends=True)
    path = folder / f"{excerpt.parent.name}-{excerpt.name.removesuffix('.gz')}"
    if lines[0].startswith(b"{"):
        path.write_bytes(b"".join(islice(cycle(lines), flows)))
        return path, pyarrow.json.read_json
    top = [*takewhile(lambda line: line.startswith(b"#"), lines)] or lines[:1]
    delimiter = next(mark for mark in (b"\t", b",", b" ") if mark in lines[len(top)])
    width = lines[len(top)].count(delimiter)
    rows = [line for line in lines[len(top) : -1] if line.count(delimiter) == width]
    path.write_bytes(b"".join([*top, *islice(cycle(rows), flows)]))
    return path, partial(_bare_parse, len(top), delimiter.decode())


def _bare_parse(skipped: int, delimiter: str, path: Path) -> object:
    reading = pyarrow.csv.ReadOptions(skip_rows=skipped, autogenerate_column_names=True)
    return pyarrow.csv.read_csv(path, reading, pyarrow.csv.ParseOptions(delimiter=delimiter))


def timed(read: Reader, path: Path) -> tuple[Cost, float]:
    """The cost, and the processor's seconds."""
    started = time.process_time()
    return cost_of(read, path), time.process_time() - started


def costs(flows: int, seed: int, excerpts: list[Path]) -> dict[str, list[tuple[Cost, float]]]:
    """Ours and pyarrow's, by file."""
    found = {}
    with TemporaryDirectory() as scratch:
        real = (repeated(Path(scratch), excerpt, flows) for excerpt in excerpts)
        traffic = Traffic(flows, 2000, 8000, seed=seed)
        for path, bare in chain(simulated(Path(scratch), traffic), real):
            found[path.name] = [in_fresh_process(timed, read, path) for read in (read_flows, bare)]
    return found


def main() -> None:
    parser = parser_for(__doc__)
    present = [REAL_FLOWS / name for name in EXCERPTS if (REAL_FLOWS / name).exists()]
    parser.add_argument("excerpts", nargs="*", type=Path, default=present, metavar="FILE")
    parser.add_argument("--flows", type=int, default=100_000, help="of the smaller files")
    arguments = parser.parse_args()
    small, large = (costs(n * arguments.flows, arguments.seed, arguments.excerpts) for n in (1, 10))
    print(f"{arguments.flows:,} flows; ten times as many; pyarrow on those")
    for name, ((ours, our_seconds), (bare, bare_seconds)) in large.items():
        figures = "".join(f"{cost!s:>20}" for cost in (small[name][0][0], ours, bare))
        print(f"{name:<40}{figures}  ours takes {our_seconds / bare_seconds:.1f}× the time")


if __name__ == "__main__":
    main()
