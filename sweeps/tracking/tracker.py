"""Mirrors the journal into MLflow: a parent run for the command, and a child run for each trial.

One thread writes, so a slow or absent server never holds the sweep up. Each child is tagged with
the results that it shows, so the next command adds or replaces just what is missing. Once a
command has finished, its parent is fixed: the registry only points to a model, and keeps no copy.
"""

import math
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from ids.results import CHOSEN_ON
from ids.urls import clean_url
from sweeps.analysis.naming import namer
from sweeps.analysis.results import trial_rows
from sweeps.console import say
from sweeps.interrupts import uninterrupted
from sweeps.planning.planner import Planner
from sweeps.report.presentation import Report
from sweeps.store.fingerprint import digest
from sweeps.store.folder import SweepFolder
from sweeps.store.trials import Trial
from sweeps.tracking import mlflow_store
from sweeps.tracking.bulk import BulkWriter
from sweeps.tracking.mlflow_store import without_secrets
from sweeps.tracking.parent import send_models, send_report, send_winners, state_of
from sweeps.tracking.runs import (
    COMMAND_TAG,
    ENDED_TAG,
    ORDER,
    PARENT_TAG,
    STATE_TAG,
    SWEEP_TAG,
    TRIAL_TAG,
    Point,
    ended,
    experiment_id,
    search_all,
)
from sweeps.tracking.views import save_views, sweep_page

if TYPE_CHECKING:
    from mlflow.entities import Run

_RECONNECT_SECONDS = 60


class Tracker:
    def __init__(self, tracking_uri: str | None, folder: SweepFolder, planner: Planner) -> None:
        self._uri = mlflow_store.store_uri(tracking_uri)
        self._folder, self._planner = folder, planner
        command = folder.command()
        self._sweep, self._command = command.recorded.id, command.key
        self._name = namer(planner.resolved.study, planner.resolved.spec)
        self._simulated = {
            dataset: any(profile["simulated"] for profile in profiles)
            for dataset, profiles in folder.profiles().items()
        }
        self._children: dict[str, tuple[str, str | None]] = {}  # run id and state, by trial
        self._parent: str | None = None
        self._error: str | None = None
        self._failed_at = 0.0
        self._stopping = False
        self._thread, self._has_begun = ThreadPoolExecutor(1, "mlflow"), False

    def begin(self) -> None:
        """Opens the store, if nothing has yet. Call it when there is a second to spare."""
        if self._has_begun:
            return
        # Imported here, since another thread may meet a module half imported: MLflow would import
        # IPython on the way, and Matplotlib fails on that.
        with uninterrupted():
            mlflow_store.import_mlflow()
            with suppress(ImportError):
                import_module("IPython")
        self._has_begun = True
        self._later(self._open)

    def add(self, trial: Trial) -> None:
        """A trial has ended. If its baseline has not, it has no gain yet, and waits for `close`."""
        journal = self._planner.journal
        waits = trial.baseline and not all(journal.get(trial.baseline, s) for s in trial.seeds)
        if not waits and not trial.racing:
            self._later(self._log_child, trial)

    def close(self, report: Report, finished: bool) -> None:
        """An interrupted sweep leaves the trials that are still queued to the next command."""
        self._stopping = not finished
        self._later(self._close, report, finished)
        try:
            self._thread.shutdown()
        finally:
            self._stopping = True  # on Ctrl-C, Python waits for the thread before it exits
        uri = clean_url(self._uri)
        if self._error:
            say(
                f"MLflow at {uri} is not up to date ({self._error[:300]}). The results are safe "
                "in the sweep's folder, and the same command will send them."
            )
        elif uri.startswith("http"):
            say(f"MLflow: {self._page}")

    def _later(self, step: Any, *arguments: Any) -> None:
        def attempt() -> None:
            try:
                waited = time.monotonic() - self._failed_at > _RECONNECT_SECONDS
                if self._error and waited and not self._stopping:
                    self._open()
                    self._error = None
                if self._error is None:
                    step(*arguments)
            except Exception as error:  # whatever the store does, the sweep goes on
                self._error, self._failed_at = without_secrets(error, self._uri), time.monotonic()

        self.begin()
        self._thread.submit(attempt)

    def _open(self) -> None:
        self._client = mlflow_store.open_client(self._uri)
        self._bulk = BulkWriter(self._uri) if mlflow_store.sqlite_file(self._uri) else None
        self._experiment = experiment_id(self._client, self._uri, self._folder.name, self._sweep)
        self._parent = None
        own = self._own_parents()
        # If this command has finished before, only its end will show whether anything is new.
        if not own or any(STATE_TAG not in parent.data.tags for parent in own):
            self._adopt(self._parent_with(None))

    def _parents(self) -> list["Run"]:
        condition = f"tags.`{SWEEP_TAG}` = '{self._sweep}'"
        return list(search_all(self._client, [self._experiment], condition))

    def _own_parents(self) -> list["Run"]:
        return [run for run in self._parents() if run.data.tags.get(COMMAND_TAG) == self._command]

    def _parent_with(self, state: str | None) -> "Run":
        """This command's parent that shows `state`, or else its open one, or a new one."""
        by_state = {run.data.tags.get(STATE_TAG): run for run in self._own_parents()}
        if found := by_state.get(state) or by_state.get(None):
            return found
        tags = {SWEEP_TAG: self._sweep, COMMAND_TAG: self._command}
        tags |= {"study": self._planner.resolved.study.name, "code": self._planner.code}
        tags |= {"simulated": str(any(self._simulated.values()))}
        return self._client.create_run(self._experiment, tags=tags, run_name=self._folder.name)

    def _adopt(self, parent: "Run") -> None:
        client, self._parent = self._client, parent.info.run_id
        if STATE_TAG not in parent.data.tags:
            client.update_run(self._parent, "RUNNING")
        stale = []
        self._children.clear()
        for run in search_all(
            client, [self._experiment], f"tags.`{PARENT_TAG}` = '{self._parent}'"
        ):
            if (trial := run.data.tags.get(TRIAL_TAG)) is None:
                continue
            if run.info.status in ("RUNNING", "KILLED") or trial in self._children:
                stale.append(run.info.run_id)  # its writer was killed, or lost the connection
            else:
                self._children[trial] = run.info.run_id, run.data.tags.get(STATE_TAG)
        for run_id in stale:
            client.set_terminated(run_id, "KILLED")
            client.delete_run(run_id)

    def _log_child(self, trial: Trial) -> None:
        if self._stopping or self._parent is None:
            return
        rows = trial_rows(trial, self._planner.journal, self._planner.resolved.study.effect)
        state = digest([row | {"seconds": None} for row in rows])
        old_run, old_state = self._children.get(trial.key, (None, None))
        if state == old_state:
            return
        if old_run:  # params cannot change, and curves would be drawn twice
            self._client.delete_run(old_run)
        reasons = [row["reason"] for row in rows if row["reason"]]
        name = self._name(trial)
        if len(self._planner.digests) > 1:
            name += f" on {trial.dataset}"
        if trial.racing and not reasons:  # MLflow's own status marks a failure
            name += " (pruned)"
        tags = {PARENT_TAG: self._parent, TRIAL_TAG: trial.key, STATE_TAG: state}
        tags |= {"role": trial.role, "status": min(row["status"] for row in rows)}
        tags |= {"simulated": str(self._simulated[trial.dataset])}
        tags |= {"reason": reasons[0][:1000]} if reasons else {}
        params = {key: value for key, value in trial.settings.items() if value is not None}
        params |= {"dataset": trial.dataset, "dataset_digest": self._planner.digests[trial.dataset]}
        params |= {
            "code_version": self._planner.code,
            "seeds": len(rows),
            "device": rows[0]["device"],
        }
        now = round(time.time() * 1000)
        run = self._client.create_run(
            self._experiment,
            start_time=now - round(1000 * sum(row["seconds"] for row in rows)),
            tags=tags,
            run_name=name,
        ).info.run_id
        points = self._mean_points(trial, [row for row in rows if not row["reason"]])
        finite = [point for point in points if math.isfinite(point[2])]
        texts = {key: str(value) for key, value in params.items()}
        end_run = self._bulk.end_run if self._bulk else self._end_run
        end_run(run, finite, texts, "FAILED" if reasons else "FINISHED")
        self._children[trial.key] = run, state

    def _end_run(self, run: str, points: list[Point], params: dict[str, str], status: str) -> None:
        from mlflow.entities import Metric, Param

        now = round(time.time() * 1000)
        metrics = [Metric(key, value, now, step) for key, step, value in points]
        self._client.log_batch(run, metrics, [Param(*each) for each in params.items()])
        self._client.set_terminated(run, status)

    def _mean_points(self, trial: Trial, rows: list[dict[str, Any]]) -> list[Point]:
        """The means over the seeds."""
        values: dict[tuple[str, int], list[float]] = defaultdict(list)
        for row in rows:
            for key, value in row.items():
                if key != "seed" and isinstance(value, int | float):
                    values[key, 0].append(value)
            for key, curve in self._planner.journal.extras(trial.key, row["seed"]).curves.items():
                for step, value in curve:
                    values[key, step].append(value)
        spread = [("f1_deviation", 0, stdev(values["f1", 0]))] if len(rows) > 1 else []
        if rows:
            values[ORDER, 0] = [row[CHOSEN_ON] - (trial.role == "control") for row in rows]
        return [(key, step, fmean(seeds)) for (key, step), seeds in values.items()] + spread

    def _close(self, report: Report, finished: bool) -> None:
        client, results = self._client, report.results
        if finished:
            parent = self._parent_with(state := state_of(results))
            if parent.info.run_id != self._parent:
                self._adopt(parent)
            for trial in results.trials.values():
                self._log_child(trial)
            if STATE_TAG not in parent.data.tags:
                send_report(client, parent.info.run_id, report)
                client.set_tag(parent.info.run_id, STATE_TAG, state)  # from here on it is fixed
            if parent.info.status not in ("FINISHED", "FAILED"):
                # Only a fixed parent gets them, since a param cannot change with the winner.
                children = {trial: run for trial, (run, _) in self._children.items()}
                send_winners(client, parent.info.run_id, children, results)
                send_models(client, parent.info.run_id, results)
                status = "FAILED" if len(results.failures) else "FINISHED"
                client.set_terminated(parent.info.run_id, status)
        elif self._parent:
            send_report(client, self._parent, report)
            client.set_terminated(self._parent, "KILLED")
        if self._parent:
            self._show_as_latest(self._parent, report)
        experiment = client.get_experiment(self._experiment)
        self._page = sweep_page(clean_url(self._uri), experiment, self._sweep)

    def _show_as_latest(self, parent: str, report: Report) -> None:
        last = max(self._parents(), key=ended)
        if last.info.run_id != parent or not ended(last):
            self._client.set_tag(parent, ENDED_TAG, ended(last) + 1)
        save_views(self._client, self._client.get_experiment(self._experiment), parent, report)
