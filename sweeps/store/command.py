"""What a folder records of the command that filled it: its spec, and what it ran on."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from ids.errors import InputError
from ids.urls import clean_url
from sweeps.files import write_text
from sweeps.spec.options import SweepOptions, typed
from sweeps.spec.spec import Spec, read_yaml
from sweeps.store.fingerprint import digest

FOLDER_FORMAT = 2
SPEC_FILE = "sweep.yaml"  # people edit it for their next command
RECORD_FILE = "recorded.json"  # the same, as it ran; format 1 has none
_WHERE_IT_RUNS = ("device", "executor", "workers", "gpu_share")


@dataclass(frozen=True)
class Recorded:
    """What a sweep ran on: the `recorded` part of sweep.yaml."""

    format_version: int
    id: str
    code: str
    datasets: dict[str, str]  # digests, by name
    versions: dict[str, str]


_RECORDED = TypeAdapter(Recorded)


@dataclass(frozen=True)
class Command:
    spec: Spec
    recorded: Recorded

    @classmethod
    def find(cls, folder: Path) -> "Command | None":
        """Returns the command that filled `folder`, or None if that is no sweep's."""
        for name in (RECORD_FILE, SPEC_FILE):
            fields = _fields(folder / name)
            if isinstance(fields.get("recorded"), dict):
                return cls._of(fields, folder / name)
        return None

    @classmethod
    def _of(cls, fields: dict[str, Any], file: Path) -> "Command":
        _refuse_later_format(fields, file.parent)
        try:
            recorded = _RECORDED.validate_python(fields.pop("recorded"))
            spec = Spec.of(fields, file.parent)
            if file.name == SPEC_FILE:
                typed(SweepOptions, "seeds", spec.set.get("seeds", []))
                if empty := [key for key, values in spec.set.items() if not values]:
                    raise InputError(f"{empty[0]} has no value")
        except ValidationError as errors:
            error = errors.errors()[0]
            where = ".".join(map(str, ("recorded", *error["loc"])))
            raise InputError(f"{file} is damaged: {where}: {error['msg']}") from None
        except InputError as error:
            raise InputError(f"{file} is damaged: {error}") from None
        if not recorded.datasets:
            raise InputError(f"{file} is damaged: it records no dataset")
        return cls(spec, recorded)

    @property
    def key(self) -> str:
        """Equal for commands that ask for the same results, wherever they and their files lie."""
        asked = self._fields()
        for located in ("data", "plugins", "recorded"):
            asked.pop(located, None)
        asked["set"] = {
            key: list(map(str, values))
            for key, values in self.spec.set.items()
            if key not in _WHERE_IT_RUNS
        }
        return digest(asked, list(self.recorded.datasets.items()), self.recorded.code)

    def as_yaml(self) -> str:
        return yaml.safe_dump(self._fields(), sort_keys=False, allow_unicode=True)

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD_FILE, json.dumps(self._fields(), indent=1))
        write_text(folder / SPEC_FILE, self.as_yaml())

    def _fields(self) -> dict[str, Any]:
        cleaned = {key: list(map(clean_url, paths)) for key, paths in self.spec.paths.items()}
        return self.spec.as_yaml_fields() | cleaned | {"recorded": asdict(self.recorded)}


def _fields(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    if file.name == SPEC_FILE:
        return read_yaml(file)
    with suppress(ValueError):
        if isinstance(fields := json.loads(file.read_bytes()), dict):
            return fields
    return {}


def _refuse_later_format(fields: dict[str, Any], folder: Path) -> None:
    """Every release states its format in sweep.yaml, whatever other files it keeps."""
    versions = [fields["recorded"].get("format_version")]
    with suppress(ValueError, LookupError, TypeError):
        versions.append(int(read_yaml(folder / SPEC_FILE)["recorded"]["format_version"]))
    for version in versions:
        if isinstance(version, int) and version > FOLDER_FORMAT:
            raise InputError(
                f"{folder} has folder format {version}, and this release reads up to "
                f"{FOLDER_FORMAT}: upgrade ids-sweeps"
            )
