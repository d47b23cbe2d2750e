"""What a trial costs beside its training: Tune, the journal, MLflow and the report.

    python -m benchmarks.overhead [--trials 5000] [--seeds 1] [--tracking-uri URI]

The sweep is a real one, except that its trainer answers at once with a real result of that seed.
"""

import os
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measuring import parser_for
from ids.flows.simulate import Traffic
from sweeps.spec.spec import Spec
from sweeps.sweep import run_sweep
from sweeps.tracking import mlflow_store
from sweeps.tracking.runs import SWEEP_TAG, TRIAL_TAG, search_all

INSTANT_TRAINER = """
from dataclasses import replace
from ids import training

real, known = training.train, {}

def train(data, config, seeds, device, cache):
    if config.role == "control":
        return real(data, config, seeds, device, cache)
    if not known:  # the same in every worker, or a trial that ran again would change its score
        known["result"], = real(data, replace(config, lr=0.002), seeds, device)
    # Each is a little worse than the last, so that few lead, as in a real sweep.
    worse = {name: value - config.lr for name, value in known["result"].metrics.items()}
    return [replace(known["result"], seed=seed, seconds=0.0, metrics=worse) for seed in seeds]

training.train = train
"""
ROWS = 10


class Sampler(threading.Thread):
    """The driver's memory and its threads' CPU time, as results arrive."""

    def __init__(self, journal: Path) -> None:
        super().__init__(daemon=True)
        self._journal = journal
        self.samples: list[tuple[int, float, float, float, float]] = []

    def run(self) -> None:
        process, results, offset = psutil.Process(), 0, 0
        while True:
            time.sleep(0.2)
            if self._journal.exists():
                with self._journal.open("rb") as file:
                    file.seek(offset)
                    results += file.read().count(b"\n")
                    offset = file.tell()
            cpu = {thread.id: thread.user_time + thread.system_time for thread in process.threads()}
            writers = [t for t in threading.enumerate() if t.name.startswith("mlflow")]
            tracking = sum(cpu.get(thread.native_id, 0) for thread in writers)
            tracking = max(tracking, self.samples[-1][4] if self.samples else 0)
            others = sum(process.cpu_times()[:2]) - tracking - time.thread_time()
            memory = process.memory_info().rss / 2**20
            self.samples.append((results, time.perf_counter(), memory, others, tracking))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tracking-uri", help="default: a new SQLite store")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "instant.py").write_text(INSTANT_TRAINER)
        # The axis is one that no control reads, and the pair is its own baseline.
        rates = [(1 + trial) / 10**6 for trial in range(arguments.trials)]
        settings = {"pair": "identity/perm-all-edges", "rate": 30, "lr": rates, "epochs": 100}
        spec = Spec.of(
            {
                "study": "rates",
                "data": Traffic(flows=2000, seed=arguments.seed).write_csv(folder / "flows.csv"),
                "set": settings | {"seeds": arguments.seeds, "device": "cpu"},
                "plugins": folder / "instant.py",
            }
        )
        uri = arguments.tracking_uri or f"sqlite:///{folder}/mlflow.db"
        sampler = Sampler(folder / "overhead" / "journal.jsonl")
        sampler.start()
        started = time.perf_counter()
        results = run_sweep(spec, folder / "overhead", tracking_uri=uri)
        seconds = time.perf_counter() - started
        samples = list(sampler.samples)
        tracked = count_tracked(uri, results.folder.recorded().id)
        trials, failed, rows = len(results.trials), len(results.failures), len(results.rows)

    print(f"{trials:,} trials, {rows:,} results ({failed} failed), {tracked:,} MLflow runs")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    print("  results  seconds  driver MiB")
    marks = [next(s for s in samples if s[0] >= rows * row / ROWS) for row in range(1, ROWS + 1)]
    for done, at, memory, *_ in (*marks, samples[-1]):
        print(f"{done:9,} {at - started:8.1f} {memory:11.0f}")
    first, last = marks[1], marks[-2]  # past the start-up, and before the report
    between = (last[0] - first[0]) / arguments.seeds / 1000
    print(f"\nms a trial, start-up and report included: {1000 * seconds / trials:.1f}")
    print(
        f"ms a trial in mid-sweep, until it is in the journal: {(last[1] - first[1]) / between:.1f}"
    )
    print(f"CPU ms a trial, driver without tracking: {(last[3] - first[3]) / between:.1f}")
    tracking = (samples[-1][4] - first[4]) / (trials - first[0] / arguments.seeds)
    print(f"CPU ms a trial, tracking thread, with any backlog: {1000 * tracking:.1f}")


def count_tracked(uri: str, sweep: str) -> int:
    client = mlflow_store.open_client(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    (parent,) = search_all(client, experiments, f"tags.`{SWEEP_TAG}` = '{sweep}'")
    children = search_all(
        client, experiments, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
    )
    return sum(TRIAL_TAG in run.data.tags for run in children)


if __name__ == "__main__":
    main()
