"""Every timing benchmark in turn, each in a process of its own. Run it on a quiet machine.

    python -m benchmarks [--seed N] [NAME...]

It takes some hours on two cores, and the largest baseline needs some 17 GB of memory.
"""

import subprocess
import sys

from benchmarks.measuring import PROJECT, REAL_FLOWS, parser_for

REAL_TASKS = [REAL_FLOWS / name for name in ("cicids2017-web-attacks.zip", "unsw-nb15-head.csv")]
BENCHMARKS = [
    ["features"],
    ["reading"],
    ["scoring"],
    ["contrastive", "--shape=unsw"],
    ["contrastive", "--shape=cic"],
    ["rivals"],
    ["buffer"],
    *[["buffer", *REAL_TASKS]] * all(path.exists() for path in REAL_TASKS),
    ["commands", "--job"],
    ["start_up"],
    *[["start_up", REAL_TASKS[1]], ["best", REAL_TASKS[1]]] * REAL_TASKS[1].exists(),
    ["best"],
    ["scale"],
    ["overhead"],
    ["sweep", "--shape=unsw", "--epochs=4000", "--estimate"],
    ["sweep", "--shape=cic", "--epochs=500"],
    ["sweep", "--shape=unsw", "--epochs=4000", "--seeds=2", "--workers", "1", "2"],
]


def main() -> None:
    names = sorted({str(name) for name, *_ in BENCHMARKS})
    parser = parser_for(__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(names))
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"no benchmark is called {unknown.pop()}")
    failed = []
    for name, *options in BENCHMARKS:
        if name in (arguments.only or names):
            command = ["-m", f"benchmarks.{name}", *options, f"--seed={arguments.seed}"]
            print("\n$ python", *command, flush=True)
            if subprocess.run([sys.executable, *command], cwd=PROJECT).returncode:
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
