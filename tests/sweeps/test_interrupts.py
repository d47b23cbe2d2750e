import signal

import pytest

from sweeps.tracking import mlflow_store
from tests.sweeping import run_without_ray


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_mlflows_import_end_and_then_stops_the_sweep(
    flows_file, tmp_path, monkeypatch, capsys, number
):
    real, ended = mlflow_store.import_mlflow, []

    def interrupted():
        monkeypatch.setattr(mlflow_store, "import_mlflow", real)
        signal.raise_signal(number)
        ended.append(real())

    monkeypatch.setattr(mlflow_store, "import_mlflow", interrupted)
    store = f"sqlite:///{tmp_path}/mlflow.db"
    with pytest.raises(KeyboardInterrupt):
        run_without_ray(tmp_path / "out", "rates", flows_file, tracking_uri=store, epochs=1)
    assert ended and "Stopped" in capsys.readouterr().err
