"""`--out s3://…`. A bucket cannot append or lock, so a local copy is mirrored into it."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pyarrow.fs

from ids.errors import InputError
from ids.urls import clean_url, hiding_credentials
from sweeps.files import replacing
from sweeps.store.fingerprint import digest
from sweeps.store.folder import OWN_NAMES, RUNS, SweepFolder, file_name
from sweeps.store.journal import read_lines
from sweeps.store.locations import lasting

PUSH_SECONDS = 10
LEASE_SECONDS = 120  # after which another machine may take over from a driver that was killed
_LEASE = ".lease"


class _Bucket:
    def __init__(self, url: str) -> None:
        self.name = clean_url(url)
        self._url = url
        with self._reported():
            self._system, root = pyarrow.fs.FileSystem.from_uri(url)
        self._root = root.rstrip("/")

    def has(self, name: str) -> bool:
        with self._reported():
            found = self._system.get_file_info(f"{self._root}/{name}")
        return found.type != pyarrow.fs.FileType.NotFound

    def read(self, name: str) -> bytes:
        """Nothing, if there is no such file."""
        if not self.has(name):
            return b""
        with self._reported(), self._system.open_input_stream(f"{self._root}/{name}") as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        with self._reported(), self._system.open_output_stream(f"{self._root}/{name}") as file:
            file.write(content)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        with hiding_credentials(self._url):
            try:
                yield
            except (OSError, pyarrow.ArrowException) as error:
                raise InputError(f"cannot use {self.name}: {error}") from error


@dataclass(frozen=True)
class S3Folder(SweepFolder):
    bucket: _Bucket = field(repr=False)

    @classmethod
    def at(cls, url: str, study: str, digests: dict[str, str], code: str) -> "S3Folder":
        if not url.startswith("s3://"):
            raise InputError(f"--out takes a folder or s3://BUCKET/FOLDER, not {clean_url(url)}")
        place = clean_url(url).rstrip("/")
        copy = digest(place, study, sorted(digests.values()), code)[:8]
        path = lasting(RUNS).absolute() / f"s3-{copy}" / file_name(PurePosixPath(place).name)
        return cls(path, _Bucket(url))

    @property
    def place(self) -> str:
        return self.bucket.name

    def refuse_other_results(self, study: str, digests: dict[str, str], code: str) -> None:
        with TemporaryDirectory() as scratch:
            remote = SweepFolder(Path(scratch))
            if spec := self.bucket.read(self.spec_file.name):
                remote.spec_file.write_bytes(spec)
            for name in filter(self.bucket.has, OWN_NAMES):
                (remote.path / name).touch()
            try:
                remote.refuse_other_results(study, digests, code)
            except InputError as error:
                raise InputError(str(error).replace(scratch, self.place)) from None

    @contextmanager
    def _shared(self) -> Iterator[None]:
        self._lease(LEASE_SECONDS)
        self._pull()
        pushed: dict[Path, tuple[int, int]] = {}
        stop = threading.Event()

        def renew() -> None:
            while not stop.wait(LEASE_SECONDS / 4):
                with suppress(InputError):
                    self._lease(LEASE_SECONDS)

        def push() -> None:
            took = 0.0
            while not stop.wait(max(PUSH_SECONDS, 10 * took)):  # the journal is sent whole
                started = time.monotonic()
                with suppress(InputError, OSError):  # the last push reports what still fails
                    self._push(pushed)
                took = time.monotonic() - started

        threads = [threading.Thread(target=work, daemon=True) for work in (renew, push)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            try:
                self._push(pushed)
                self._lease(0)
            except InputError as error:
                raise OSError(f"{error}. The results are safe in {self.path}") from None

    def _lease(self, seconds: int) -> None:
        own = {"host": socket.gethostname(), "copy": str(self.path.resolve())}
        lease = json.loads(self.bucket.read(_LEASE) or "{}")
        if lease.get("holder") != own and (left := lease.get("until", 0) - time.time()) > 0:
            raise InputError(
                f"{self.place} is in use by another sweep, on {lease['holder']['host']}: "
                f"if that has died, try again in {left:.0f} s"
            )
        until = time.time() + seconds if seconds else 0
        self.bucket.write(_LEASE, json.dumps({"holder": own, "until": until}).encode())

    def _pull(self) -> None:
        """Each side's journal may have results that the other lacks, and both are kept."""
        if spec := self.bucket.read(self.spec_file.name):
            with replacing(self.spec_file) as scratch:
                scratch.write_bytes(spec)
        with replacing(self.journal_file) as scratch:
            scratch.write_bytes(self.bucket.read(self.journal_file.name))
            lines = [line for path in (scratch, self.journal_file) for _, line in read_lines(path)]
            lines.sort(key=lambda line: not line["record"]["retry"])  # the later line counts
            encoded = (json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
            scratch.write_text("".join(dict.fromkeys(encoded)), encoding="utf-8")

    def _push(self, pushed: dict[Path, tuple[int, int]]) -> None:
        self._lease(LEASE_SECONDS)
        # The spec goes first: without it, the rest would look like someone else's files.
        for path in sorted(self.path.rglob("*"), key=lambda path: path != self.spec_file):
            name = path.relative_to(self.path)
            if path.is_file() and not any(part.startswith(".") for part in name.parts):
                status = path.stat()
                if pushed.get(path) != (state := (status.st_size, status.st_mtime_ns)):
                    self.bucket.write(name.as_posix(), path.read_bytes())
                    pushed[path] = state
