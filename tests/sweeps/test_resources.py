import socket
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest

from ids.errors import InputError
from sweeps.execution import cluster_gpus
from sweeps.execution.gpu_check import GpuReport
from sweeps.execution.memory import Needs
from sweeps.execution.ray_session import cluster_address
from sweeps.execution.resources import Hardware, Share
from sweeps.spec.options import SweepOptions

GIB = 2**30
SMALL, LARGE = Needs(2**20, 2**20, 2**20), Needs(2 * GIB, 3 * GIB, 3 * GIB)


@pytest.mark.parametrize(
    ("hardware", "needs", "settings", "gpu", "slots"),
    [
        (Hardware(16, 0), SMALL, {}, 0, 16),
        (Hardware(16, 0), SMALL, {"workers": 3}, 0, 3),
        (Hardware(16, 1, 24 * GIB), SMALL, {}, 0.0625, 16),
        (Hardware(64, 1, 80 * GIB), SMALL, {}, 0.0156, 64),
        (Hardware(64, 1, 5 * GIB), SMALL, {}, 0.25, 4),
        (Hardware(72, 2, 80 * GIB, cpus_apart=64), SMALL, {}, 0.25, 8),
        (Hardware(16, 1, 24 * GIB), LARGE, {}, 0.5, 2),
        (Hardware(16, 1, 8 * GIB), LARGE, {}, 1, 1),
        (Hardware(6, 2, 24 * GIB), SMALL, {}, 0.3333, 6),
        (Hardware(16, 2, 24 * GIB), LARGE, {"gpu_share": 0.25}, 0.25, 8),
    ],
)
def test_the_share_of_a_card_follows_the_data(hardware, needs, settings, gpu, slots):
    options = SweepOptions(**settings)
    share = hardware.share(options, needs)
    assert (share.gpu, hardware.slots(options, share)) == (gpu, slots)


def test_a_share_grows_to_one_card_at_most():
    assert [Share(0.3).times(factor).gpu for factor in (1, 2, 4)] == [0.3, 0.6, 1]


def test_a_trial_never_asks_for_more_memory_than_a_node_has():
    assert Hardware(4, 0, node_bytes=8 * GIB).share(SweepOptions(), LARGE).memory == 3 * GIB
    assert Hardware(4, 0, node_bytes=GIB).share(SweepOptions(), LARGE).memory == GIB


def test_local_workers_are_as_many_as_memory_allows():
    assert Hardware.local(SweepOptions(), Needs(2**50, 0, 0)).cpus == 1


def cluster(options, *nodes):
    listed = [{"NodeID": str(at), "Alive": True, "Resources": it} for at, it in enumerate(nodes)]
    with patch("ray.nodes", return_value=listed):
        return Hardware.of_cluster(options, SMALL)


def test_a_cluster_is_sized_by_its_gpus_and_the_cores_beside_them():
    nodes = [{"CPU": 64}, {"CPU": 4, "GPU": 1}, {"CPU": 4, "GPU": 2}]
    found = cluster(SweepOptions(), *nodes)
    assert (found.cpus, found.cpus_apart, found.gpus, found.gpu_nodes) == (72, 64, 3, ("1", "2"))
    found = cluster(SweepOptions(device="cpu"), *nodes)
    assert (found.cpus, found.gpus, found.gpu_nodes) == (72, 0, ())


def test_a_cluster_without_workers_is_asked_for_a_trials_memory():
    assert cluster(SweepOptions(), {}).share(SweepOptions(), SMALL).memory == SMALL.worker


def test_shared_work_takes_half_of_what_the_data_leave_in_the_smallest_store():
    nodes = [
        {"CPU": 4, "object_store_memory": 9 * GIB},
        {"object_store_memory": SMALL.shared + GIB},
    ]
    assert cluster(SweepOptions(), *nodes).shared_cache_bytes == GIB // 2


@pytest.fixture
def autoscaler(monkeypatch):
    """It adds a node with `offers` when a request fits that, and time passes at once."""
    state = SimpleNamespace(nodes=[], offers={}, requests=[])

    def request(bundles):
        state.requests.append(bundles[0])
        if all(state.offers.get(name, 0) >= amount for name, amount in bundles[0].items()):
            state.nodes.append(state.offers)
        return bundles[0]

    def listed():
        return [{"NodeID": "id", "Alive": True, "Resources": it} for it in ({}, *state.nodes)]

    monkeypatch.setattr("ray.nodes", listed)
    monkeypatch.setattr("ray.util.placement_group", request)
    monkeypatch.setattr("ray.util.remove_placement_group", state.requests.remove)
    monkeypatch.setattr(cluster_gpus, "time", Mock())
    return state


def awaited(**settings):
    options = SweepOptions(**settings)
    return cluster_gpus.await_gpu(Hardware.of_cluster(options, SMALL), options, SMALL)


@pytest.mark.parametrize("settings", [{"device": "cuda"}, {"gpu_share": 0.5}])
def test_asking_a_cluster_for_a_gpu_that_it_lacks_is_refused(autoscaler, capsys, settings):
    autoscaler.nodes.append({"CPU": 4})
    with pytest.raises(InputError, match="no GPU"):
        awaited(**settings)
    assert "waiting up to 15 minutes" in capsys.readouterr().err
    assert not autoscaler.requests


@pytest.mark.parametrize("gpus", [0, 1])
def test_auto_takes_the_node_that_an_empty_cluster_can_get(autoscaler, gpus):
    autoscaler.offers = {"CPU": 8, "GPU": gpus, "memory": 8 * GIB}
    found = awaited()
    assert (found.cpus, found.gpus, autoscaler.requests) == (8, gpus, [])


@pytest.mark.parametrize(
    ("second", "failure"), [(GpuReport(24), None), (GpuReport(0, [], "old"), "old")]
)
def test_every_node_is_checked_and_the_fullest_gpu_counts(monkeypatch, second, failure):
    reports = {"a": GpuReport(80), "b": second}

    def options(label_selector):
        return Mock(remote=lambda *_: label_selector["ray.io/node-id"])

    monkeypatch.setattr("ray.remote", lambda **_: lambda function: Mock(options=options))
    monkeypatch.setattr("ray.wait", lambda asked, **_: (asked, []))
    monkeypatch.setattr("ray.put", Mock())
    monkeypatch.setattr("ray.get", reports.get)
    found = cluster_gpus.check_nodes(["a", "b"], False, (), [])
    assert (found.free_bytes, found.failure) == (second.free_bytes, failure)


def test_an_address_without_a_cluster_is_refused_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Ray cluster answers"):
            cluster_address(f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(InputError, match="takes HEAD:PORT"):
        cluster_address("localhost")
    with pytest.raises(InputError, match=r"^http://localhost:8265 .* submit the sweep as a job"):
        cluster_address("http://me:secret@localhost:8265")
