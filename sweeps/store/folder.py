"""A sweep's folder: what it holds, and who may write to it."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from ids.errors import InputError
from ids.permissions import share_like
from ids.storage import local_folder
from sweeps.files import remove, replacing, write_text
from sweeps.spec.spec import Spec
from sweeps.store.command import FOLDER_FORMAT, RECORD_FILE, SPEC_FILE, Command, Recorded
from sweeps.store.fingerprint import digest, versions
from sweeps.store.journal import read_lines
from sweeps.store.locations import lasting
from sweeps.store.trials import Trial

RUNS = Path("runs")
JOURNAL_FILE, EARLIER = "journal.jsonl", "earlier"
_TRIALS_FILE, _EDITED_FILE = "trials.jsonl", "edited.yaml"
# What describes one command. A new file of a sweep belongs in one of these two.
_OUTPUTS = ("best", "results.csv", "summary.csv", "report.html", "figures", "tables")
_LISTS = ("data.json", "tests.json", _TRIALS_FILE)
OWN_NAMES = (JOURNAL_FILE, *_OUTPUTS, *_LISTS, EARLIER, RECORD_FILE, SPEC_FILE)
_PROFILES = TypeAdapter(dict[str, list[dict[str, Any]]])
_TESTS = TypeAdapter(dict[str, dict[str, Any]])


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:60] or "data"


def refuse_a_sweeps_own(option: str, path: Path) -> None:
    """Only a sweep writes at or under its own names, whether or not it has done so yet."""
    for whole in (Path(os.path.abspath(path)), path.resolve()):  # noqa: PTH100 (best/ may be a link)
        for place in (whole, *whole.parents):
            folder = place.parent
            has_run = any(os.path.lexists(folder / name) for name in (RECORD_FILE, JOURNAL_FILE))
            if place.name.lower() in OWN_NAMES and has_run and Command.find(folder):
                raise InputError(
                    f"{place.name} belongs to the sweep in {folder}: choose another {option}"
                )


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @classmethod
    def default(cls, study: str, digests: dict[str, str], code: str) -> "SweepFolder":
        short = digest(list(digests.values()), code)[:8]
        return cls(lasting(RUNS) / f"{study}-{file_name('-'.join(digests))}-{short}")

    @classmethod
    def local(cls, location: str | Path) -> "SweepFolder":
        return cls(local_folder(location, "a sweep to read"))

    @property
    def place(self) -> str:
        """Where users look for it."""
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def spec_file(self) -> Path:
        return self.path / SPEC_FILE

    @property
    def journal_file(self) -> Path:
        return self.path / JOURNAL_FILE

    def best(self, dataset: str) -> Path:
        several = len(self.recorded().datasets) > 1
        return self.path / "best" / (file_name(dataset) if several else "")

    def models(self) -> list[Path]:
        """The folders in `best/` that hold a model's files, or `best/` itself if it does."""
        best = self.path / "best"
        if any(path.is_file() and not path.name.startswith(".") for path in best.glob("*")):
            return [best]
        return sorted(path for path in best.glob("[!.]*") if path.is_dir())

    def saved_models(self, dataset: str) -> list[Path]:
        """Where the winner of this command, or of an earlier one, may be."""
        earlier = (model for folder in reversed(self.earlier()) for model in folder.models())
        return [self.best(dataset), *earlier]

    def earlier(self) -> list["SweepFolder"]:
        """The folders of earlier commands, the oldest first."""
        numbered = (path for path in self.path.glob(f"{EARLIER}/*") if path.name.isdecimal())
        return [SweepFolder(path) for path in sorted(numbered, key=lambda path: int(path.name))]

    def command(self) -> Command:
        """The latest command as it ran, also if sweep.yaml has been edited since."""
        if (command := Command.find(self.path)) is None:
            raise InputError(f"{self.place} is not a sweep's folder")
        return command

    def recorded(self) -> Recorded:
        return self.command().recorded

    def refuse_other_results(self, study: str, digests: dict[str, str], code: str) -> None:
        last = Command.find(self.path)
        taken = [name for name in OWN_NAMES if os.path.lexists(self.path / name)]
        # A sweep.yaml that was copied here does not make the other files a sweep's.
        own = last and (taken == [SPEC_FILE] or RECORD_FILE in taken or JOURNAL_FILE in taken)
        if taken and not own:
            raise InputError(f"{self.place} already has a {taken[0]}: choose another --out")
        if last is None:
            return
        differences = {
            "another study": last.spec.study != study,
            "other data": sorted(last.recorded.datasets.values()) != sorted(digests.values()),
            "other code (`ids` or a plug-in has changed)": last.recorded.code != code,
        }
        for what, differs in differences.items():
            if differs:
                raise InputError(f"{self.place} holds results of {what}: choose another --out")

    @contextmanager
    def claimed(self, spec: Spec, digests: dict[str, str], code: str) -> Iterator[None]:
        """Makes this the folder of `spec`, for this process alone."""
        with self._locked():
            self.refuse_other_results(spec.study, digests, code)
            self._refuse_inputs_inside(spec)
            self._begin(spec, digests, code)
            yield

    @contextmanager
    def keeping_permissions(self) -> Iterator[None]:
        """What the block adds is open to the same people as its like of an earlier command."""
        absent = [name for name in (*_OUTPUTS, *_LISTS) if not self._has(name)]
        try:
            yield
        finally:
            for name in filter(self._has, absent):
                olds = (folder.path / name for folder in reversed(self.earlier()))
                old, new = next(filter(Path.exists, olds), self.spec_file), self.path / name
                for path in (new, *new.rglob("*")):
                    like = old / path.relative_to(new)
                    share_like(like if like.exists() else self.spec_file, path)

    def list_trials(self, trials: Iterable[Trial]) -> None:
        with self._trials_file.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(trial.listed()) + "\n" for trial in trials)

    def trials(self) -> list[Trial]:
        """Those of the latest command. The journal also keeps the results of earlier ones."""
        latest = {line["key"]: line for _, line in read_lines(self._trials_file)}
        return [Trial(**line) for line in latest.values()]

    def write_profiles(self, profiles: dict[str, list[dict[str, Any]]]) -> None:
        self._write("data.json", json.dumps(profiles, indent=1))

    def profiles(self) -> dict[str, list[dict[str, Any]]]:
        """For each dataset, the profile of each of its tables."""
        return self._read("data.json", _PROFILES)

    def write_tests(self, tests: dict[str, Any]) -> None:
        self._write("tests.json", json.dumps(tests, indent=1))

    def tests(self) -> dict[str, Any]:
        """For each dataset, its winner's trial and seed, and what it scored on the test files."""
        return self._read("tests.json", _TESTS)

    def next_earlier(self) -> "SweepFolder":
        """Where the next command is set aside: a new place, or one that a crash left unfinished."""
        if unfinished := self._half_set_aside():
            return unfinished
        number = max((int(folder.path.name) for folder in self.earlier()), default=0) + 1
        return SweepFolder(self.path / EARLIER / str(number))

    def set_aside(self, target: "SweepFolder") -> None:
        """Makes `target` a whole folder of the latest command. It can be repeated after a crash."""
        command, keys = self.command(), {trial.key for trial in self.trials()}
        for folder in (target.path.parent, target.path):
            if not folder.exists():
                folder.mkdir()
                share_like(self.spec_file, folder)
        with replacing(target.journal_file) as scratch, scratch.open("w", encoding="utf-8") as file:
            share_like(self.journal_file, scratch)
            for _, line in read_lines(self.journal_file):
                if line["record"]["trial"] in keys:
                    file.write(json.dumps(line, separators=(",", ":")) + "\n")
        for name in filter(self._has, _LISTS):
            shutil.copy(self.path / name, target.path / name)
        for name in filter(self._has, _OUTPUTS):
            remove(target.path / name)  # `sweeps report` may have rebuilt it since the crash
            (self.path / name).rename(target.path / name)
        if self._has(SPEC_FILE) and self.spec_file.read_bytes() != command.as_yaml().encode():
            shutil.copy(self.spec_file, target.path / _EDITED_FILE)
        command.write(target.path)
        for name in (*_LISTS, RECORD_FILE, SPEC_FILE):
            share_like(self.path / name, target.path / name)
        for name in reversed(_LISTS):
            remove(self.path / name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.place} is in use by another sweep") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error
        with lock:
            yield

    def _refuse_inputs_inside(self, spec: Spec) -> None:
        own = self.path.resolve()
        for path in (path for paths in spec.paths.values() for path in paths):
            for name in OWN_NAMES:
                if Path(path).resolve().is_relative_to(own / name):
                    raise InputError(
                        f"{path} is an input, and a sweep writes its own {name} there: move it, "
                        "or choose another --out"
                    )

    def _begin(self, spec: Spec, digests: dict[str, str], code: str) -> None:
        last = Command.find(self.path)
        known = last.recorded.id if last else uuid.uuid4().hex
        command = Command(spec, Recorded(FOLDER_FORMAT, known, code, digests, versions()))
        has_run = any(map(self._has, (_TRIALS_FILE, *_OUTPUTS)))
        if last and has_run and (last.key != command.key or self._half_set_aside()):
            self.set_aside(self.next_earlier())
        command.write(self.path)
        self._write(_TRIALS_FILE, "")

    def _half_set_aside(self) -> "SweepFolder | None":
        for folder in self.earlier()[-1:]:
            if not (folder._has(RECORD_FILE) or folder._has(SPEC_FILE)):
                return folder
        return None

    def _write(self, name: str, text: str) -> None:
        with self.keeping_permissions():
            write_text(self.path / name, text)

    def _read(self, name: str, shape: TypeAdapter[Any]) -> dict[str, Any]:
        if not (path := self.path / name).exists():
            return {}
        try:
            return shape.validate_python(json.loads(path.read_bytes()))
        except ValueError:
            raise InputError(f"{path} is damaged: move it away, and run the sweep again") from None

    def _has(self, name: str) -> bool:
        return (self.path / name).exists()

    @property
    def _trials_file(self) -> Path:
        return self.path / _TRIALS_FILE
