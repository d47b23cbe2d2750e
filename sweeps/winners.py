"""`best/`: each dataset's winner at its best seed.

Training is repeatable, so no weights are kept while a sweep runs: the winner is trained once more.
"""

from dataclasses import asdict, replace
from functools import partial

from ids.results import Result
from sweeps.folder import SweepFolder
from sweeps.plan import Job, Trial
from sweeps.resolve import Resolved
from sweeps.results import Results
from sweeps.schedule import Task


def winner_tasks(resolved: Resolved, folder: SweepFolder) -> list[Task]:
    """A task for each winner that is not saved yet."""
    results, tasks = Results.read(folder), []
    for dataset in results.datasets:
        if (trial := results.winner(dataset)) is None:
            continue
        rows = results.rows[results.rows["trial"] == trial.key]
        seed = int(rows["seed"][rows["val_f1"].idxmax()])
        if results.saved_origin(dataset).get("seed") != seed:
            used = {key: value for key, value in trial.settings.items() if value is not None}
            # What it does not read keeps a value that its data was prepared under.
            job = Job(trial, replace(next(resolved.configs()), **used))
            save = partial(_save, resolved, folder, trial, results.simulated(dataset))
            tasks.append(Task(job, (seed,), on_model=save))
    return tasks


def _save(
    resolved: Resolved, folder: SweepFolder, trial: Trial, simulated: bool, result: Result
) -> None:
    assert result.model is not None
    origin = {
        "study": resolved.study.name,
        "dataset": trial.dataset,
        "simulated": simulated,
        "trial": trial.key,
        "seed": result.seed,
        "metrics": result.metrics,
        "details": result.details,
        "reading": asdict(resolved.reading),
        "plugins": [plugin.name for plugin in resolved.plugins],
    }
    replace(result.model, meta=result.model.meta | {"origin": origin}).write(
        folder.best(trial.dataset)
    )
