"""The smallest jobs, against the least that a program with the same libraries would take.

    python -m benchmarks.start_up [FLOWS] [--repeats 3]

Without FLOWS, 20,000 are simulated. The commands take turns, and each one's median counts.
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measuring import parser_for, report, run_python, run_sweeps
from ids.flows.simulate import Traffic

# Ray is kept on loopback, as by itself it would contact the clouds' metadata servers.
BARE_TUNE = """
import os, pathlib, tempfile
from sweeps.execution.local_ray import ON_LOOPBACK
from sweeps.offline import forbid_reports

forbid_reports()
with tempfile.TemporaryDirectory(dir="/tmp") as home:
    pathlib.Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(ON_LOOPBACK, HOME=home, RAY_TMPDIR=home)
    import ray, torch
    from ray import tune

    def trial(config):
        return {"sum": torch.ones(3).sum().item()}

    ray.init("local", include_dashboard=False)
    assert tune.Tuner(trial).fit()[0].metrics["sum"] == 3
    ray.shutdown()
"""
SMALLEST = {"pair": "identity/perm-all-edges", "rate": 30, "seeds": 1, "epochs": 20}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("flows", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        traffic = Traffic(flows=20_000, seed=arguments.seed)
        data = (arguments.flows or traffic.write_csv(folder / "flows.csv")).resolve()
        first = run_sweeps(folder, "run", "rates", data, "--out=first", **SMALLEST)
        turns = [
            (
                run_sweeps(folder, "run", "rates", data, f"--out={turn}", **SMALLEST).seconds,
                run_python(folder, "-c", BARE_TUNE).seconds,
                run_sweeps(folder, "score", "first", data, "--out=scores.csv").seconds,
                run_python(folder, "-c", "import torch").seconds
                + run_sweeps(folder, "inspect", data).seconds,
            )
            for turn in range(arguments.repeats)
        ]
    sweep, tune, score, floor = map(median, zip(*turns, strict=True))
    report("bare Tune", tune, **{"the smallest sweep": sweep, "with a new store": first.seconds})
    report("import torch, and inspect", floor, score=score)


if __name__ == "__main__":
    main()
