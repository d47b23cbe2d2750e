"""A command's MODEL, with the plug-ins that it needs."""

from collections.abc import Iterable
from pathlib import Path

from ids.models import Model, load_model
from sweeps.spec import plugins


def open_model(folder: str, modules: Iterable[Path]) -> Model:
    for module in modules:
        plugins.load(plugins.Plugin.read(module))
    return load_model(folder)
