"""Starting a private Ray on loopback, or joining a cluster."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ids
import sweeps
from ids.errors import InputError
from sweeps.datasets import cache_folder
from sweeps.offline import forbid_reports

_QUIET: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}


def cluster_address(address: str | None) -> str | None:
    """Inside `ray job submit`, Ray's own variable names the cluster."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


@contextmanager
def ray_session(address: str | None, cpus: int, gpus: int, object_bytes: int) -> Iterator[Path]:
    """Yields a scratch folder. The sizes are those of a local Ray; a cluster has its own."""
    forbid_reports()
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    # Socket paths are limited to 107 bytes, which a scheduler's TMPDIR can exceed by itself.
    short = "/tmp" if sys.platform != "win32" else None
    with TemporaryDirectory(prefix="sweeps-", dir=short, ignore_cleanup_errors=True) as scratch:
        import ray

        if ray.is_initialized():  # by the caller's program, which then also ends it
            yield Path(scratch)
            return
        try:
            if address:
                _join(address)
            else:
                _start_local(Path(scratch), cpus, gpus, object_bytes)
            yield Path(scratch)
        finally:
            ray.shutdown()


def _start_local(scratch: Path, cpus: int, gpus: int, object_bytes: int) -> None:
    import ray
    from ray._private import ray_constants

    # Without this file in its HOME, a head asks three clouds' metadata addresses where it is.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(scratch),
        "XDG_CACHE_HOME": str(cache_folder().parent),  # where Numba may keep compiled kernels
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),  # `--user` packages hang on HOME
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray listens on every interface
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
    }
    with patch.dict(os.environ, private), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=gpus,
            object_store_memory=2**28 + object_bytes,
            include_dashboard=False,
            _temp_dir=str(scratch),
            **_QUIET,
        )


def _join(address: str) -> None:
    import ray

    # Results are keyed by the driver's code, so that is the code that the workers must run.
    try:
        ray.init(address, runtime_env={"py_modules": [ids, sweeps]}, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
