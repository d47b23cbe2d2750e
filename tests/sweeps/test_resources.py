import socket
from unittest.mock import patch

import pytest

from ids.errors import InputError
from sweeps.execution import resources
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
        (Hardware(16, 1, 24 * GIB), SMALL, {}, 0.125, 8),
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


def cluster(options, gpus, *nodes):
    listed = [{"NodeID": "id", "Alive": True, "Resources": node} for node in nodes]
    with (
        patch("ray.nodes", return_value=listed),
        patch.object(resources, "_probe_gpus", lambda asked: gpus[: len(asked)]),
    ):
        return Hardware.of_cluster(options, SMALL)


def test_a_cluster_is_sized_by_its_smallest_card_and_the_cores_beside_its_cards():
    nodes = [{"CPU": 64}, {"CPU": 4, "GPU": 1}, {"CPU": 4, "GPU": 2}]
    assert cluster(SweepOptions(), [80, 24], *nodes) == Hardware(8, 3, 24)
    assert cluster(SweepOptions(device="cpu"), [80, 24], *nodes) == Hardware(72, 0)


def test_shared_work_takes_half_of_what_the_data_leave_in_the_smallest_store():
    nodes = [
        {"CPU": 4, "object_store_memory": 9 * GIB},
        {"object_store_memory": SMALL.shared + GIB},
    ]
    assert cluster(SweepOptions(), [], *nodes).shared_cache_bytes == GIB // 2


@pytest.mark.parametrize(
    ("settings", "node"),
    [
        ({"device": "cuda"}, {"CPU": 4}),
        ({"gpu_share": 0.5}, {"CPU": 4}),
        ({"device": "cuda"}, {"CPU": 4, "GPU": 1}),
    ],
)
def test_asking_a_cluster_for_a_gpu_that_it_lacks_is_refused(settings, node):
    with pytest.raises(InputError, match="no GPU"):
        cluster(SweepOptions(**settings), [0], node)


def test_an_address_without_a_cluster_is_refused_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Ray cluster answers"):
            cluster_address(f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(InputError, match="takes HEAD:PORT"):
        cluster_address("localhost")
    with pytest.raises(InputError, match=r"^http://localhost:8265 .* submit the sweep as a job"):
        cluster_address("http://me:secret@localhost:8265")
