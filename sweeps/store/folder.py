"""A sweep's folder: what it holds, and who may write to it."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from ids.errors import InputError
from ids.urls import clean_url
from sweeps.files import write_text
from sweeps.spec.spec import Spec, read_yaml
from sweeps.store.fingerprint import digest, versions
from sweeps.store.journal import read_lines
from sweeps.store.locations import lasting
from sweeps.store.trials import Trial

FOLDER_FORMAT = 2
RUNS = Path("runs")
OWN_NAMES = (
    *("tests.json", "journal.jsonl", "results.csv", "summary.csv"),
    *("report.html", "figures", "tables", "best"),
)


@dataclass(frozen=True)
class Recorded:
    """What a sweep ran on: the `recorded` part of sweep.yaml."""

    format_version: int
    id: str
    code: str
    datasets: dict[str, str]  # digests, by name
    versions: dict[str, str]


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:60] or "data"


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @classmethod
    def default(cls, study: str, digests: dict[str, str], code: str) -> "SweepFolder":
        short = digest(list(digests.values()), code)[:8]
        return cls(lasting(RUNS) / f"{study}-{file_name('-'.join(digests))}-{short}")

    @property
    def place(self) -> str:
        """Where users look for it."""
        return str(self.path)

    @property
    def spec_file(self) -> Path:
        return self.path / "sweep.yaml"

    @property
    def journal_file(self) -> Path:
        return self.path / "journal.jsonl"

    def best(self, dataset: str) -> Path:
        several = len(self.recorded().datasets) > 1
        return self.path / "best" / (file_name(dataset) if several else "")

    def saved_models(self, dataset: str) -> list[Path]:
        """Where the winner of this command, or of an earlier one, may be."""
        return [self.best(dataset)]

    def recorded(self) -> Recorded:
        fields = read_yaml(self.spec_file).get("recorded") if self.spec_file.exists() else None
        if not fields:
            raise InputError(f"{self.path} is not a sweep's folder")
        if fields.get("format_version") not in (1, FOLDER_FORMAT):
            raise InputError(
                f"{self.path} has folder format {fields.get('format_version')}, and this release "
                f"reads up to {FOLDER_FORMAT}: upgrade ids-sweeps"
            )
        return Recorded(**fields)

    def refuse_other_results(self, study: str, digests: dict[str, str], code: str) -> None:
        if not self.spec_file.exists():
            if taken := [name for name in OWN_NAMES if (self.path / name).exists()]:
                raise InputError(f"{self.path} already has a {taken[0]}: choose another --out")
            return
        recorded = self.recorded()
        differences = {
            "another study": Spec.read(self.spec_file).study != study,
            "other data": sorted(recorded.datasets.values()) != sorted(digests.values()),
            "other code (`ids` or a plug-in has changed)": recorded.code != code,
        }
        for what, differs in differences.items():
            if differs:
                raise InputError(f"{self.path} holds results of {what}: choose another --out")

    @contextmanager
    def claimed(self, spec: Spec, digests: dict[str, str], code: str) -> Iterator[None]:
        """Makes this the folder of `spec`, for this process alone."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by another sweep") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error
        with lock, self._shared():
            self.refuse_other_results(spec.study, digests, code)
            known = self.recorded().id if self.spec_file.exists() else uuid.uuid4().hex
            recorded = Recorded(FOLDER_FORMAT, known, code, digests, versions())
            data = [clean_url(location) for location in spec.data]
            tests = {"test": [clean_url(location) for location in spec.test]} if spec.test else {}
            fields = spec.as_yaml_fields() | {"data": data, **tests, "recorded": asdict(recorded)}
            write_text(self.spec_file, yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))
            write_text(self._trials_file, "")
            yield

    def list_trials(self, trials: Iterable[Trial]) -> None:
        with self._trials_file.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(trial.listed()) + "\n" for trial in trials)

    def trials(self) -> list[Trial]:
        """Those of the latest command. The journal also keeps the results of earlier ones."""
        latest = {line["key"]: line for _, line in read_lines(self._trials_file)}
        return [Trial(**line) for line in latest.values()]

    def write_profiles(self, profiles: dict[str, list[dict[str, Any]]]) -> None:
        write_text(self.path / "data.json", json.dumps(profiles, indent=1))

    def profiles(self) -> dict[str, list[dict[str, Any]]]:
        """For each dataset, the profile of each of its tables."""
        path = self.path / "data.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def write_tests(self, tests: dict[str, Any]) -> None:
        write_text(self.path / "tests.json", json.dumps(tests, indent=1))

    def tests(self) -> dict[str, Any]:
        """For each dataset, its winner's trial and seed, and what it scored on the test files."""
        path = self.path / "tests.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _shared(self) -> AbstractContextManager[None]:
        """What a subclass does for as long as the folder is claimed."""
        return nullcontext()

    @property
    def _trials_file(self) -> Path:
        return self.path / "trials.jsonl"
