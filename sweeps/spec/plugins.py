"""Users' own modules. They travel to workers as source, so a cluster needs nothing installed."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

from ids.errors import InputError


@dataclass(frozen=True)
class Plugin:
    name: str
    source: str

    @classmethod
    def read(cls, path: str | Path) -> "Plugin":
        try:
            return cls(Path(path).name, Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the plug-in {path}: {error}") from error


@cache
def load(plugin: Plugin) -> None:
    """Runs the module once in this process, which registers its parts."""
    module = ModuleType(f"sweeps_plugin_{Path(plugin.name).stem}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(plugin.source, plugin.name, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"the plug-in {plugin.name} failed to load: {error!r}") from error
