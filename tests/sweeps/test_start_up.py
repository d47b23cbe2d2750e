import subprocess
import sys
from unittest.mock import patch

import sweeps.methods  # noqa: F401 (it registers the studies)
from ids.flows import read
from sweeps.execution.inputs import Inputs
from sweeps.spec.spec import Spec


def test_the_built_in_models_train_and_score_without_importing_pyg(tmp_path):
    program = f"""
import sys, sweeps
from ids.flows.simulate import Traffic
flows = Traffic(flows=2000).frame()
for method in ("anomal-e", "e-graphsage"):
    sweeps.train(flows, method=method, epochs=2).save({str(tmp_path)!r} + "/" + method)
    sweeps.load_model({str(tmp_path)!r} + "/" + method).score(flows)
print({{"torch_geometric", "torch._dynamo"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_search_parses_its_file_once_and_hashes_it_before_and_after(flows_file, tmp_path):
    spec = Spec.of(
        {"study": "search", "data": flows_file, "set": {"features": ["standard", "one-hot"]}}
    )
    with (
        patch.object(read, "_identify", wraps=read._identify) as hashed,
        patch.object(read, "open_all", wraps=read.open_all) as parsed,
        patch("sweeps.data.datasets.cached", lambda key, prepare: prepare()),
    ):
        inputs = Inputs.of(spec, tmp_path / "out", None)
    assert (len(inputs.prepared), parsed.call_count, hashed.call_count) == (2, 1, 2)
