"""Ray's own autoscaler, whose fake provider starts nodes beside the head. GPUs are pretended."""

import json
import shutil

import pandas as pd
import pytest
import yaml

from tests import pretend_gpu
from tests.cluster.hosts import wait_until
from tests.cluster.parts import SMALL, start_part
from tests.cluster.watching import SWEEP
from tests.sweeping import PROJECT

NODE = {"CPU": 2, "GPU": 1, "memory": 3 * 2**30, "object_store_memory": 10**8}
CONFIGURATION = {
    "cluster_name": "test",
    "max_workers": 2,
    "idle_timeout_minutes": 5,
    "upscaling_speed": 100,
    "provider": {
        "type": "external",
        "module": "tests.cluster.fake_nodes.Provider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": NODE, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
    **{key: {} for key in ("auth", "docker", "file_mounts")},
    **{key: [] for key in ("cluster_synced_files", "initialization_commands", "setup_commands")},
    **{
        f"{node}_{key}_commands": []
        for node in ("head", "worker")
        for key in ("setup", "start_ray")
    },
}


@pytest.mark.slow
def test_a_sweep_on_an_empty_cluster_asks_for_gpu_nodes_and_fills_them(add_host, gate):
    host = add_host("head", with_project=True)
    shutil.copy(pretend_gpu.__file__, host.path("pretend_gpu.py"))
    host.write("scaling.json", json.dumps(CONFIGURATION))
    scaling = ["--num-cpus=0", "--autoscaling-config=scaling.json", "--include-dashboard=false"]
    start_part(host, "head", *scaling, SMALL, RAY_FAKE_CLUSTER="1")

    gate.allow()  # the check trains too
    options = ["--plugin=pretend_gpu.py", "--set=device=cuda", "--address=127.0.0.1:6379"]
    sweep = host.start(*SWEEP, *options, "--out=out")
    wait_until(lambda: "runs on the GPU" in sweep.output, "the GPU is checked", sweep)
    gate.allow(0)
    checks = len(gate.starts)
    wait_until(lambda: len(gate.held) == 4, "two nodes are full", sweep)
    gate.allow()

    assert "waiting up to 15 minutes for a node with one" in sweep.wait()
    shares = {
        (start["settings"]["control"] == "none", start["gpu"]) for start in gate.starts[checks:]
    }
    assert shares == {(True, 0.5), (False, 0)}
    rows = pd.read_csv(host.path("out/results.csv"))
    assert set(zip(rows["role"], rows["device"], rows["status"], strict=True)) == {
        ("candidate", "cuda", "ok"),
        ("control", "cpu", "ok"),
    }


def test_the_kuberay_manifest_scales_every_group_from_nothing():
    *_, cluster = yaml.safe_load_all((PROJECT / "cluster/kuberay.yaml").read_text())
    assert cluster["spec"]["enableInTreeAutoscaling"] is True
    for group in cluster["spec"]["workerGroupSpecs"]:
        assert group["minReplicas"] == 0 < group["maxReplicas"]
        # The autoscaler knows a node that is not there yet by its limits.
        (container,) = group["template"]["spec"]["containers"]
        assert {"cpu", "memory"} <= set(container["resources"]["limits"])
