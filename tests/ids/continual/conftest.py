import pytest

from ids.continual.config import ReplayConfig
from ids.continual.data import prepare
from ids.flows.read import read_flows
from ids.flows.simulate import Traffic


@pytest.fixture(scope="session")
def periods():
    """Five small simulated tasks."""
    return [read_flows(Traffic(1200, attack_share=0.2, period=p).frame()) for p in range(5)]


@pytest.fixture(scope="session")
def two_tasks(periods):
    return prepare(periods[:2], ReplayConfig())


@pytest.fixture(scope="session")
def quick():
    return ReplayConfig(epochs=15, width=16, buffer=40, lr=0.02)
