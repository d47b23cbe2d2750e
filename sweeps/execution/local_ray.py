"""A private Ray on loopback. A process of its own starts it, and hands its environment down.

The driver must keep its own: other threads read MLflow's and S3's logins from its HOME.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sweeps.data.disk_cache import cache_folder

# Without it, Ray swaps 127.0.0.1 for the LAN's address, and listens on every interface.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_HEAD = """
import sys, ray
cpus, gpus, store = map(int, sys.argv[1:])
ray.init("local", num_cpus=cpus, num_gpus=gpus, object_store_memory=store,
         include_dashboard=False, logging_level="ERROR", log_to_driver=False)
print(ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
"""


def same_packages() -> dict[str, str]:
    """The variable with which another Python process imports what this one does."""
    return {"PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path)}  # noqa: PTH100


@contextmanager
def running(
    home: Path,
    cpus: int,
    gpus: int,
    store_bytes: int,
    access: dict[str, str],
    meanwhile: Callable[[], object],
) -> Iterator[str]:
    """Yields its address. `access` has the variables of its authentication.

    Starting is mostly waiting, so it calls `meanwhile`.
    """
    # Without this file in its HOME, a head asks three clouds' metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(home),
        "SPT_NOENV": "1",  # or an agent's title overwrites the HOME that `ray_cleanup` knows it by
        "RAY_TMPDIR": str(home),
        "XDG_CACHE_HOME": str(cache_folder().parent),  # where Numba may keep compiled kernels
        "RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE": "1",  # or a container's small /dev/shm is an error
        "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_enable_worker_prestart": "0",  # Tune never takes one of those
        "RAY_prestart_worker_first_driver": "0",
    }
    log = home / "head.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _HEAD, str(cpus), str(gpus), str(store_bytes)],
            env=os.environ | private | ON_LOOPBACK | same_packages() | access,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,  # Ctrl-C is for the driver
        ) as head,
    ):
        try:
            meanwhile()
            lines = map(str.strip, head.stdout or ())
            if not (address := next((at for at in lines if at.startswith("127.0.0.1:")), None)):
                reason = " ".join(log.read_text().strip().splitlines()[-1:])
                raise ChildProcessError(f"Ray did not start: {reason}")
            yield address
        finally:
            head.kill()  # `ray_cleanup` ends the rest
