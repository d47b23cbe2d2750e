"""Every command as users type it, start-up included, on a small and a large simulated capture.

    python -m benchmarks.commands [--flows 20000 200000] [--seed N] [--job]

`--job` also starts a head on loopback with cluster/start.sh, and times `ray job submit`.
"""

import argparse
import os
import secrets
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd

from benchmarks.measuring import PROJECT, Cost, assignments, run_python, run_sweeps
from ids.flows.simulate import Traffic

SHORT = {"seeds": 2, "epochs": 20}
STUDIES = {
    "rates": {"rate": "10,50,90"},
    "search": {"trials": 12, "finalists": 1},
    "buffer": {"buffer": "20,200"},
    "alpha": {},
    "replay-search": {"trials": 12, "buffer": "20,200"},
}


def show(command: str, cost: Cost) -> None:
    print(f"  {command:<32}{cost}", flush=True)


def commands(folder: Path, traffic: Traffic) -> None:
    today, tomorrow = (replace(traffic, period=p).write_csv(folder / f"{p}.csv") for p in (0, 1))
    flows = pd.read_csv(today)
    flows.to_parquet(folder / "0.parquet")
    flows.to_csv(
        folder / "0.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    for name in ("0.csv", "0.csv.gz", "0.parquet"):
        show(f"inspect {name}", run_sweeps(folder, "inspect", name))
    for study, settings in STUDIES.items():
        data = [today] if study in ("rates", "search") else [today, tomorrow]
        cost = run_sweeps(folder, "run", study, *data, "--out", study, **SHORT, **settings)
        show(f"run {study}", cost)
    again = ("run", "rates/sweep.yaml", "--out=rates")
    for command in (
        again,
        ("report", "rates"),
        ("score", "rates", tomorrow.name, "--out=scores.csv"),
        ("fit", "rates", tomorrow.name, "--out=fitted"),
        ("update", "buffer", today.name, "--out=updated"),
    ):
        show(" ".join(command[:2]), run_sweeps(folder, *command))
    program = f"import sweeps; sweeps.train('0.csv', epochs={SHORT['epochs']}).score('1.csv')"
    show("Python: train, then score", run_python(folder, "-c", program))


def job(folder: Path) -> None:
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
            seconds = run_python(folder, *submit, *entry).seconds
            print(f"  {'ray job submit: rates':<32}{seconds:,.1f} s")
        finally:
            head.terminate()
            head.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--seed", type=int, default=0, help="of the simulated traffic")
    parser.add_argument("--job", action="store_true")
    arguments = parser.parse_args()
    if arguments.job and _listening(8265):
        parser.error("--job needs port 8265, and something else listens there")
    for flows in arguments.flows:
        hosts = max(44, flows // 100)
        with TemporaryDirectory() as scratch:
            print(f"{flows:,} simulated flows, {hosts:,} hosts")
            show("--help", run_sweeps(Path(scratch), "--help"))
            commands(Path(scratch), Traffic(flows, hosts, 4 * hosts, seed=arguments.seed))
            if arguments.job:
                job(Path(scratch))


if __name__ == "__main__":
    main()
