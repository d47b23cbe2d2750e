import subprocess
import sys

import pytest

from ids.continual.config import ReplayConfig
from ids.errors import InputError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler": "kmeans"}, "did you mean 'k-means'"),
        ({"alpha": "ballanced"}, "did you mean 'balanced'"),
        ({"alpha": "1.5"}, "between 0 and 1"),
        ({"alpha": "nan"}, "between 0 and 1"),
        ({"buffer": -1}, "buffer must be between 0"),
        ({"edges": "src"}, "did you mean 'source'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ReplayConfig(**settings)


@pytest.mark.parametrize("strategy", ["finetune", "joint"])
def test_a_bound_is_a_control_that_no_buffer_setting_describes(strategy):
    bound = ReplayConfig(strategy=strategy)
    other = ReplayConfig(strategy=strategy, buffer=20, sampler="random", alpha="0.1")
    assert (bound.role, ReplayConfig().role) == ("control", "candidate")
    assert bound.described() == other.described()
    assert bound.described() != ReplayConfig(strategy=strategy, lr=0.1).described()


def test_settings_are_checked_without_importing_torch():
    code = "import sys, ids.continual.config; print({'torch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
