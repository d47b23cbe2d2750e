"""Sweeps for graph-neural-network intrusion detection. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ids.errors import InputError as InputError
    from ids.flows.simulate import Traffic as Traffic
    from ids.models import Model as Model
    from ids.models import load_model as load_model
    from sweeps.api import load_results as load_results
    from sweeps.api import read_flows as read_flows
    from sweeps.api import run_sweep as run_sweep
    from sweeps.api import show_results as show_results
    from sweeps.api import train as train
    from sweeps.splits import load_split as load_split

# Imported on first use, so that `sweeps --help` is instant.
_MODULE_OF = {
    "InputError": "ids.errors",
    "Model": "ids.models",
    "Traffic": "ids.flows.simulate",
    "load_model": "ids.models",
    "load_results": "sweeps.api",
    "load_split": "sweeps.splits",
    "read_flows": "sweeps.api",
    "run_sweep": "sweeps.api",
    "show_results": "sweeps.api",
    "train": "sweeps.api",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sweeps' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
