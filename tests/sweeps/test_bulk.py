import pytest

from sweeps.tracking import mlflow_store
from sweeps.tracking.bulk import BulkWriter


@pytest.mark.parametrize("points", [[], [("loss", 10, 0.5), ("f1", 0, 0.9), ("loss", 2, 0.7)]])
def test_a_run_is_as_mlflows_client_would_have_left_it(tmp_path, points):
    client = mlflow_store.open_client(uri := f"sqlite:///{tmp_path}/mlflow.db")
    experiment = client.create_experiment("both", str(tmp_path))
    ours, theirs = (client.create_run(experiment).info.run_id for _ in range(2))
    params = {"positive": "drop-nodes", "dataset": "é'; --" * 2000}

    BulkWriter(uri).end_run(ours, points, params, "FAILED")
    for key, step, value in points:
        client.log_metric(theirs, key, value, step=step)
    for key, value in params.items():
        client.log_param(theirs, key, value)
    client.set_terminated(theirs, "FAILED")

    def shown(run_id):
        run, curve = client.get_run(run_id), client.get_metric_history(run_id, "loss")
        ended = run.info.status, run.info.end_time >= run.info.start_time
        return run.data.metrics, run.data.params, ended, sorted((p.step, p.value) for p in curve)

    assert shown(ours) == shown(theirs)
