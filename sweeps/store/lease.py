"""The right to write to a folder in a bucket. One driver has it at a time."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ids.errors import InputError
from sweeps.store.bucket import Bucket, Changed

LEASE_SECONDS = 120  # after which another machine may take over from a driver that was killed
_LEASE = ".lease"


class Lost(InputError):
    """Another driver has had the lease, so the bucket is no longer as this one knows it."""


class Lease:
    def __init__(self, bucket: Bucket, holder: dict[str, str]) -> None:
        """`holder` has a `host`. The same holder may follow itself at once, after it was killed."""
        self._bucket, self._holder = bucket, holder
        self._version: str | None = None
        self._turn = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        self._take()
        stop = threading.Event()

        def keep() -> None:
            while not stop.wait(LEASE_SECONDS / 4):
                with suppress(InputError):  # each upload renews it too, and says what fails
                    self.renew()

        thread = threading.Thread(target=keep, daemon=True)
        thread.start()
        try:
            self._require_conditional_writes()
            yield
        finally:
            stop.set()
            thread.join()
            with suppress(InputError):  # it runs out by itself
                self._write(until=0)

    def renew(self) -> None:
        with self._turn:
            try:
                self._write(time.time() + LEASE_SECONDS)
            except Changed:
                other, _, version = self._read()
                if other != self._holder:
                    raise Lost(f"another sweep has taken over {self._bucket.place}") from None
                self._version = version  # our own write, whose answer was lost

    def _take(self) -> None:
        holder, until, self._version = self._read()
        if holder != self._holder and (left := until - time.time()) > 0:
            raise InputError(
                f"{self._bucket.place} is in use by another sweep, on {holder.get('host')}: "
                f"if that has died, try again in {left:.0f} s"
            )
        try:
            self.renew()
        except Lost:
            raise InputError(f"{self._bucket.place} is in use by another sweep") from None

    def _require_conditional_writes(self) -> None:
        with self._turn, suppress(Changed):
            self._version = self._bucket.write(_LEASE, self._content(time.time()), over=None)
            raise InputError(
                f"{self._bucket.place} ignores conditional writes, so two sweeps could overwrite "
                "each other there: use a folder, and copy it afterwards"
            )

    def _read(self) -> tuple[dict[str, str], float, str | None]:
        content, version = self._bucket.read(_LEASE)
        try:
            lease = json.loads(content)
            return dict(lease["holder"]), float(lease["until"]), version
        except (ValueError, LookupError, TypeError):
            return {}, 0, version

    def _write(self, until: float) -> None:
        self._version = self._bucket.write(_LEASE, self._content(until), self._version)

    def _content(self, until: float) -> bytes:
        return json.dumps({"holder": self._holder, "until": until}).encode()
