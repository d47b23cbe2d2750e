import pytest

import sweeps.methods  # noqa: F401 (it registers the studies)
from ids.flows.simulate import Traffic


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def flows_file(tmp_path_factory):
    """A small file of simulated flows."""
    return Traffic(flows=3000).write_csv(tmp_path_factory.mktemp("flows") / "flows.csv")
