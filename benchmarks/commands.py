"""Every command as users type it, start-up included, on a capture and one ten times as large.

    python -m benchmarks.commands [--flows 20000] [--seed N] [--job]

`--job` also starts a head on loopback with cluster/start.sh, and times `ray job submit`.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.features import unseen_traffic
from benchmarks.measuring import (
    PROJECT,
    Cost,
    assignments,
    parser_for,
    report_growth,
    run_python,
    run_sweeps,
)
from ids.flows.simulate import Traffic

SHORT = {"seeds": 2, "epochs": 20}
STUDIES = {
    "rates": {"rate": "10,50,90"},
    "search": {"trials": 12, "finalists": 1},
    "compare": {"graphids.epochs": 1},
    "buffer": {"buffer": "20,200"},
    "alpha": {},
    "replay-search": {"trials": 12, "buffer": "20,200"},
}


def commands(folder: Path, traffic: Traffic) -> Iterator[tuple[str, Cost]]:
    today, tomorrow = (replace(traffic, period=p).write_csv(folder / f"{p}.csv") for p in (0, 1))
    yield "--help", run_sweeps(folder, "--help")
    yield "inspect", run_sweeps(folder, "inspect", today)
    for study, settings in STUDIES.items():
        data = [today] if study in ("rates", "search", "compare") else [today, tomorrow]
        cost = run_sweeps(folder, "run", study, *data, "--out", study, **SHORT, **settings)
        yield f"run {study}", cost
    yield (
        "run, with nothing left to do",
        run_sweeps(folder, "run", "rates/sweep.yaml", "--out=rates"),
    )
    for command in (
        ("report", "rates"),
        ("score", "rates", tomorrow.name, "--out=scores.csv"),
        ("score", "compare", tomorrow.name, "--alerts=alerts.jsonl", "--drift=drift.jsonl"),
        ("fit", "rates", tomorrow.name, "--out=fitted"),
        ("update", "buffer", today.name, "--out=updated"),
    ):
        yield " ".join(command[:2]), run_sweeps(folder, *command)
    program = f"import sweeps; sweeps.train('0.csv', epochs={SHORT['epochs']}).score('1.csv')"
    yield "Python: import, train, score", run_python(folder, "-c", program)


def job(folder: Path) -> Cost:
    """The time is the client's, and the memory the cluster's."""
    private = {
        "HOME": str(folder),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    sweep = ["run", "rates", folder / "0.csv", *assignments(SHORT | STUDIES["rates"])]
    submit = ["-m", "ray.scripts.scripts", "job", "submit", "--address=http://127.0.0.1:8265"]
    with patch.dict(os.environ, private):
        start = [PROJECT / "cluster" / "start.sh", "head"]
        head = subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while head.poll() is None and not _listening(8265):
                time.sleep(1)
            time.sleep(5)  # the job agent starts after the server
            entry = ["--working-dir", PROJECT, "--", "python", "-m", "sweeps", *sweep]
            return run_python(folder, *submit, *entry, counted=head.pid)
        finally:
            head.terminate()
            head.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--flows", type=int, default=20_000, help="of the smaller capture")
    parser.add_argument("--job", action="store_true")
    arguments = parser.parse_args()
    if arguments.job and _listening(8265):
        parser.error("--job needs port 8265, and something else listens there")
    costs = []
    for traffic in unseen_traffic(arguments.flows, arguments.seed):
        with TemporaryDirectory() as scratch:
            costs.append(dict(commands(Path(scratch), traffic)))
            if arguments.job:
                costs[-1]["ray job submit: rates"] = job(Path(scratch))
    report_growth(*costs)


if __name__ == "__main__":
    main()
