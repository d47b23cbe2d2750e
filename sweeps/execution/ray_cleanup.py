"""Ends a local Ray and removes its folder once the driver is gone, even after a SIGKILL.

Ray's agents outlive a driver that is killed while they start, by a minute or more.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def watching(home: Path) -> Iterator[None]:
    """`home` is the private HOME of the processes to end, and of no others."""
    command = [sys.executable, "-P", __file__, str(home)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _kill_all_in(home: str) -> int:
    killed = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == home:
                process.kill()
                killed += 1
    return killed


if __name__ == "__main__":
    sys.stdin.read()  # returns when the driver closes the pipe, or dies
    for _ in range(10):  # one may just have started another
        if not _kill_all_in(sys.argv[1]):
            break
    shutil.rmtree(sys.argv[1], ignore_errors=True)
