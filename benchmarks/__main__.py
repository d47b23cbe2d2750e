"""Every timing benchmark in turn, each in a process of its own. Run it on a quiet machine.

    python -m benchmarks [--seed N] [NAME...]

The largest baselines need some 17 GB of memory.
"""

import argparse
import random
import subprocess
import sys

from benchmarks.measuring import PROJECT

BENCHMARKS = (
    "sweep --shape unsw --seed {seed}",
    "sweep --shape cic --epochs 100 --seeds 1 --seed {seed}",
    "sweep --shape unsw --epochs 250 --workers 1 --seed {seed}",
    "sweep --shape unsw --epochs 250 --workers 2 --seed {seed}",
    "contrastive --shape unsw --seed {seed}",
    "contrastive --shape cic --seed {seed}",
    "replay --sweep",
    "reading --flows 18893708 --repeats 1",
    "scale",
    "scoring",
    "overhead",
    "commands --job --seed {seed}",
)


def main() -> None:
    names = sorted({line.split()[0] for line in BENCHMARKS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: new")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"no benchmark is called {unknown.pop()}")
    for line in BENCHMARKS:
        name, *options = line.format(seed=arguments.seed).split()
        if name in (arguments.only or names):
            print(f"\n$ python -m benchmarks.{name}", *options, flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}", *options]
            subprocess.run(command, cwd=PROJECT, check=True)


if __name__ == "__main__":
    main()
