from unittest.mock import patch

import nbformat
import pytest
from nbclient import NotebookClient

from tests.sweeping import PROJECT, environment

NOTEBOOKS = sorted((PROJECT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_a_notebook_is_kept_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_on_simulated_traffic(path, tmp_path):
    notebook = nbformat.read(path, 4)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source += "\nSETTINGS |= {'seeds': 2, 'epochs': 3, 'width': 8}"
    client = NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}})
    with patch.dict("os.environ", environment(tmp_path), clear=True):
        client.execute()

    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    text = " ".join(data.get("text/plain", "") for data in shown)
    assert any("image/png" in data for data in shown)
    assert "Best on validation" in text
    assert "simulated" in text
    assert "failed" not in text
