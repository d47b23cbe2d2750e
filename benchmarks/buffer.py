"""A whole `sweeps run buffer`, 6 sizes × 5 seeds, against PyG's layers on explicit cliques.

    python -m benchmarks.buffer [DATA...] [--seed N]

Both use every core. A few of PyG's epochs are timed, and the rest is scaled. It is granted one
first task a seed, and its start-up, buffers, samplers and scoring for free.
"""

from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import in_fresh_process, run_sweeps
from benchmarks.replay import CONFIG, compare_epochs, parser_of_tasks, task_files


def main() -> None:
    arguments = parser_of_tasks(__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = task_files(arguments, folder)
        pyg = in_fresh_process(compare_epochs, files, CONFIG, "cpu")
        settings = {"sampler": CONFIG.sampler, "device": "cpu"}
        cost = run_sweeps(folder, "run", "buffer", *files, "--out=out", **settings)
        rows = pd.read_csv(folder / "out" / "results.csv").query("status == 'ok'")
    once_a_seed = pyg[0] + sum(accumulate(pyg[:-1]))  # the first task; joint training's revisits
    scaled = CONFIG.epochs * (rows["seed"].nunique() * once_a_seed + len(rows) * sum(pyg[1:]))
    print(f"{len(rows)} runs: {cost}; PyG {scaled:,.0f} s, scaled ({scaled / cost.seconds:,.0f}×)")


if __name__ == "__main__":
    main()
