"""Keeps a folder in a bucket equal to a local one, for as long as a lease is held."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ids.errors import InputError
from sweeps.console import say
from sweeps.store.bucket import Bucket, Changed
from sweeps.store.command import RECORD_FILE, SPEC_FILE
from sweeps.store.folder import EARLIER, JOURNAL_FILE, OWN_NAMES
from sweeps.store.lease import Lease, Lost

PUSH_SECONDS = 10


def merged_journals(*journals: bytes) -> bytes:
    """Each whole line once. A crash comes before all results, since the later line counts."""
    crashes, results = [], []
    for line in dict.fromkeys(line for journal in journals for line in journal.split(b"\n")[:-1]):
        try:
            crashed = json.loads(line)["record"]["retry"]
        except (ValueError, LookupError, TypeError):  # torn, so its seed runs again
            continue
        if crashed:
            crashes.append(line)
        else:
            results.append(line)
    return b"".join(line + b"\n" for line in crashes + results)


class Uploads:
    def __init__(self, bucket: Bucket, lease: Lease) -> None:
        self._bucket, self._lease = bucket, lease
        self._versions = bucket.versions(OWN_NAMES)
        self._hashes: dict[str, str] = {}  # of what the bucket has
        self._states: dict[Path, tuple[int, int, int]] = {}  # of files, when they were last sent
        self._late_results = b""  # from a driver whose upload arrived after its lease had run out

    def download(self, folder: Path, reusing: Path) -> None:
        """Fills `folder`, with the files of `reusing` where they are the bucket's."""
        for name, version in self._versions.items():
            content = (reusing / name).read_bytes() if (reusing / name).is_file() else None
            if content is None or _hash(content) != version.strip('"'):
                content, _ = self._bucket.read(name)
            self._hashes[name] = _hash(content)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def push(self, folder: Path, deleting: bool = True) -> None:
        """In an order that leaves a sweep's folder in the bucket, wherever it is cut off."""
        self._lease.renew()
        names = _files(folder)
        earlier = {name for name in names if name.startswith(f"{EARLIER}/")}
        records = {name for name in names if Path(name).name in (RECORD_FILE, SPEC_FILE)}
        for name in (*sorted(earlier - records), *sorted(earlier & records)):
            self._send(folder, name)
        for name in sorted(self._versions.keys() - names) if deleting else ():
            self._lease.renew()  # the next driver may have written the same bytes
            self._bucket.delete(name, self._versions.pop(name))
            self._hashes.pop(name, None)
            self._states.pop(folder / name, None)
        for name in (*sorted(records - earlier), *sorted(names - earlier - records)):
            self._send(folder, name)

    @contextmanager
    def following(self, folder: Path) -> Iterator[None]:
        """Pushes now, every few seconds, and at the end."""
        self.push(folder)
        stop = threading.Event()
        thread = threading.Thread(target=self._push_until, args=(stop, folder), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            try:
                self.push(folder)
            except InputError as error:
                raise OSError(
                    f"the upload failed: {error}. The results are safe in {folder}, and the same "
                    "command, run here, will send them"
                ) from None

    def _push_until(self, stop: threading.Event, folder: Path) -> None:
        took, failing = 0.0, False
        while not stop.wait(max(PUSH_SECONDS, 10 * took)):  # the journal is sent whole
            started = time.monotonic()
            try:
                self.push(folder, deleting=False)  # a model is absent while it is replaced
                failing, took = False, time.monotonic() - started
            except (InputError, OSError) as error:
                if not failing:
                    say(f"An upload failed: {error}. The sweep goes on in {folder}.")
                if isinstance(error, Lost):
                    return
                failing = True

    def _send(self, folder: Path, name: str) -> None:
        path = folder / name
        with suppress(FileNotFoundError):  # it is being replaced
            status = path.stat()
            state = status.st_ino, status.st_size, status.st_mtime_ns
            if self._states.get(path) != state:
                self._write(name, path.read_bytes())
                self._states[path] = state

    def _write(self, name: str, content: bytes) -> None:
        if name == JOURNAL_FILE and self._late_results:
            content = merged_journals(self._late_results, content)
        if self._hashes.get(name) == _hash(content):
            return
        try:
            version = self._bucket.write(name, content, self._versions.get(name))
        except Changed:
            found, seen = self._bucket.read(name)
            self._lease.renew()  # only after reading: what was read is then no successor's
            if name == JOURNAL_FILE:
                self._late_results = found
                content = merged_journals(found, content)
            version = self._bucket.write(name, content, seen)
        self._versions[name], self._hashes[name] = version, _hash(content)


def _files(folder: Path) -> set[str]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix()
        for name in names
        if name.parts[0] in OWN_NAMES and not any(part.startswith(".") for part in name.parts)
    }


def _hash(content: bytes) -> str:
    """S3's own ETag, unless the bucket encrypts with a key of the user's."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
