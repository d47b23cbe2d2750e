"""Finding a sweep's experiment and its runs.

A sweep has an experiment, and there a parent run for each command that gave other results. A
parent has a child run for each trial.
"""

import os
from collections.abc import Iterator
from itertools import chain, count
from typing import TYPE_CHECKING

from ids.errors import InputError
from sweeps.tracking import mlflow_store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

SWEEP_TAG = "sweeps.id"  # of an experiment and its parents
COMMAND_TAG, TRIAL_TAG = "sweeps.command", "sweeps.trial"  # the key of a parent, and of a child
STATE_TAG = "sweeps.state"  # a digest of the results that a run shows for good
ENDED_TAG = "sweeps.ended"  # highest on the parent whose command ended last
PARENT_TAG = "mlflow.parentRunId"
# The views sort by this metric: the validation score, 1 more for a winner and 1 less for a control.
ORDER = "sort_order"
IS_SWEEP = f"tags.`{SWEEP_TAG}` != ''"  # finds parent runs
_NAME_TAG = "sweeps.folder"

Point = tuple[str, int, float]  # a metric, a step and its value


def search_all(client: "MlflowClient", experiments: list[str], condition: str) -> Iterator["Run"]:
    """MLflow answers a page at a time."""
    token = None
    while True:
        page = client.search_runs(experiments, condition, max_results=500, page_token=token)
        yield from page
        if not (token := page.token):
            return


def all_experiments(client: "MlflowClient", condition: str | None = None) -> Iterator["Experiment"]:
    token = None
    while True:
        page = client.search_experiments(filter_string=condition, page_token=token)
        yield from page
        if not (token := page.token):
            return


def ended(parent: "Run") -> int:
    return int(parent.data.tags.get(ENDED_TAG, 0))


def latest_parents(client: "MlflowClient", experiment: str) -> list["Run"]:
    """For each sweep in an experiment, the parent that ended last, or else the newest."""
    latest: dict[str, Run] = {}
    for parent in sorted(search_all(client, [experiment], IS_SWEEP), key=ended, reverse=True):
        latest.setdefault(parent.data.tags[SWEEP_TAG], parent)
    return list(latest.values())


def experiment_id(client: "MlflowClient", uri: str, name: str, sweep: str) -> str:
    """The experiment of the sweep with the id `sweep`, whose folder is called `name`.

    Names are global to a store. One that another sweep or user has, or had, gets the id added.
    """
    if asked := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return _named(client, uri, asked)
    for own in all_experiments(client, f"tags.`{SWEEP_TAG}` = '{sweep}'"):
        if own.tags.get(_NAME_TAG) == name:
            return own.experiment_id
    longer = f"{name}-{sweep[:8]}"
    names = chain([name, longer], (f"{longer}-{number}" for number in count(2)))
    tags = {SWEEP_TAG: sweep, _NAME_TAG: name}
    return next(filter(None, (_create(client, uri, each, tags) for each in names)))


def _named(client: "MlflowClient", uri: str, name: str) -> str:
    if client.get_experiment_by_name(name) is None and (new := _create(client, uri, name, {})):
        return new
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage == "deleted":
        raise InputError(f"MLFLOW_EXPERIMENT_NAME is {name}, and that experiment was deleted")
    return experiment.experiment_id


def _create(client: "MlflowClient", uri: str, name: str, tags: dict[str, str]) -> str | None:
    """None, if the name is taken."""
    from mlflow.exceptions import MlflowException

    # Unless told, MLflow puts artifacts in whichever folder a command was run from.
    artifacts = mlflow_store.artifacts_folder(uri)
    # The tag makes the UI open on the runs, and not on its GenAI view.
    kind = {"mlflow.experimentKind": "custom_model_development"}
    try:
        return client.create_experiment(
            name, artifacts.as_uri() if artifacts else None, kind | tags
        )
    except MlflowException as error:
        if error.error_code == "RESOURCE_ALREADY_EXISTS":
            return None
        raise
