import pytest

from sweeps.spec.resolve import resolve
from sweeps.spec.spec import Spec
from tests.sweeping import PROJECT


@pytest.mark.parametrize("path", sorted(PROJECT.glob("specs/*.yaml")), ids=lambda path: path.stem)
def test_a_papers_spec_is_valid_and_follows_the_published_protocol(path):
    configs = list(resolve(Spec.read(path)).configs())
    assert len(configs) > 10
    assert {config.protocol for config in configs} == {"paper"}
