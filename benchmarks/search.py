"""`search` against random search that is given twice its training time, over repeats.

    python -m benchmarks.search DATA [--repeats N] [--set KEY=VALUE]...

Two random searches stand beside it. `plain` runs all seeds of each configuration. `raced` has our
race over seeds and our final, and lacks only Optuna's model. Each winner is scored on seeds that
none was chosen on, and the best attainable is the highest such score. Controls cost nobody's time.
"""

import argparse
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

import pandas as pd
import torch

import sweeps.methods  # noqa: F401 (it registers the studies)
from ids.contrastive.config import ContrastiveConfig
from ids.dataset import Dataset, prepare
from ids.flows.read import read_flows
from ids.results import CHOSEN_ON
from ids.training import train
from sweeps.planning.planner import Planner
from sweeps.planning.search import plan, space_of
from sweeps.spec.options import parse_assignments
from sweeps.spec.resolve import Resolved, resolve
from sweeps.spec.spec import Spec
from sweeps.store.journal import Extras, Journal, Record

UNSEEN_SEEDS = range(2000, 2005)


@cache
def prepared(data: str, features: str) -> Dataset:
    return prepare(read_flows(data), ContrastiveConfig(), features)


@cache
def trained(data: str, config: ContrastiveConfig, seed: int) -> tuple[dict[str, float], float]:
    """Metrics and processor seconds. A result that is remembered is still paid for in full."""
    dataset, started = prepared(data, config.features), time.process_time()
    (result,) = train(dataset, config, [seed])
    return result.metrics, time.process_time() - started


def outcome(data: str, configs: list[ContrastiveConfig], seeds: int, spent: float) -> dict:
    def mean(config: ContrastiveConfig, metric: str, seeds: range) -> float:
        return fmean(trained(data, config, seed)[0].get(metric, 0) for seed in seeds)

    winner = max(configs, key=lambda config: mean(config, CHOSEN_ON, range(seeds)))
    return {"seconds": spent} | {m: mean(winner, m, UNSEEN_SEEDS) for m in ("val_f1", "f1")}


def follow(resolved: Resolved) -> dict:
    (data,), spent, finalists = resolved.spec.data, 0.0, []
    with TemporaryDirectory() as folder:
        planner = Planner(resolved, {"data": ""}, "", Journal(Path(folder) / "journal"))
        for trial in (trial for trial in plan(planner) if trial.role == "candidate"):
            for seed in planner.missing_seeds(trial):
                metrics, seconds = trained(data, trial.config, seed)
                record = Record(trial.key, seed, "cpu", seconds, metrics)
                planner.journal.append(record, Extras(), {})
                spent += seconds
            finalists += [trial.config] * (trial.baseline is not None)
    return outcome(data, finalists, resolved.options.seeds, spent)


def plain_random(resolved: Resolved, budget: float) -> dict:
    (data,), seeds, chance = (
        resolved.spec.data,
        resolved.options.seeds,
        Random(resolved.options.search_seed),
    )
    spent, tried = 0.0, []
    while spent < budget:
        drawn = {key: chance.choice(values) for key, values in space_of(resolved).items()}
        tried.append(ContrastiveConfig(**drawn))
        spent += sum(trained(data, tried[-1], seed)[1] for seed in range(seeds))
    return outcome(data, tried, seeds, spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    settings = parse_assignments(arguments.set)
    base = resolve(Spec.of({"study": "search", "data": arguments.data, "set": settings}))
    for detector in base.study.searched["detector"]:  # compiling is nobody's training time
        trained(base.spec.data[0], ContrastiveConfig(epochs=1, detector=detector), 0)

    at_random = replace(base.study, search=replace(base.study.search, at_random=True))
    rows = []
    for repeat in range(arguments.repeats):
        resolved = replace(base, options=replace(base.options, search_seed=repeat))
        ours = follow(resolved)
        twice = replace(resolved.options, trials=10**6, train_minutes=2 * ours["seconds"] / 60)
        found = {
            "search": ours,
            "plain random": plain_random(resolved, 2 * ours["seconds"]),
            "raced random": follow(replace(resolved, options=twice, study=at_random)),
        }
        rows += [{"method": method, **result} for method, result in found.items()]
        scores = ", ".join(f"{method} {result['val_f1']:.4f}" for method, result in found.items())
        print(f"repeat {repeat}: {scores}", flush=True)
    table = pd.DataFrame(rows)
    table["short_of_best"] = table["val_f1"].max() - table["val_f1"]
    print(f"best attainable validation F1: {table['val_f1'].max():.4f}")
    print(table.groupby("method", sort=False).mean().round(4).to_string())


if __name__ == "__main__":
    main()
