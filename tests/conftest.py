from pathlib import Path

import pytest
from hypothesis import settings

REAL_FLOWS = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_flows():
    """Real flow records. They have their own terms, so they are not in the project."""
    if not REAL_FLOWS.is_dir():
        pytest.skip("no real flow records in ../shared/data")
    return REAL_FLOWS
