"""Filling a new run in a SQLite store with plain inserts.

MLflow's client builds an object for each point of a curve. That takes it 40 ms a trial, which is
more than all the rest of the driver's work, and would make a large sweep wait for it.
"""

import time

from sweeps.tracking.runs import Point

_LONGEST_PARAM = 6000  # MLflow's client cuts them there too
_METRIC = "INTO {} (run_uuid, key, step, value, timestamp, is_nan) VALUES (?, ?, ?, ?, ?, 0)"


class BulkWriter:
    """For a store whose schema `database.prepare` has accepted."""

    def __init__(self, uri: str) -> None:
        from sqlalchemy import NullPool, create_engine

        self._engine = create_engine(uri, poolclass=NullPool, connect_args={"timeout": 20})

    def end_run(self, run: str, points: list[Point], params: dict[str, str], status: str) -> None:
        """What `log_batch` and `set_terminated` do, as one transaction. Values must be finite."""
        now = round(time.time() * 1000)
        history = [(run, key, step, value, now) for key, step, value in sorted(points)]
        latest = {row[1]: row for row in history}
        inserts: dict[str, list[tuple]] = {
            "INSERT " + _METRIC.format("metrics"): history,
            "INSERT " + _METRIC.format("latest_metrics"): list(latest.values()),
            "INSERT INTO params (run_uuid, key, value) VALUES (?, ?, ?)": [
                (run, key, value[:_LONGEST_PARAM]) for key, value in params.items()
            ],
            "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?": [(status, now, run)],
        }
        with self._engine.begin() as connection:
            for statement, rows in inserts.items():
                if rows:
                    connection.exec_driver_sql(statement, rows)
