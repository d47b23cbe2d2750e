"""Starting a private Ray on loopback, or joining a cluster."""

import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from unittest.mock import patch

from ids.errors import InputError
from ids.urls import clean_url
from sweeps.data.disk_cache import cache_folder
from sweeps.execution import ray_cleanup
from sweeps.execution.resources import Hardware, Needs
from sweeps.offline import bypass_proxy, forbid_reports
from sweeps.spec.options import SweepOptions
from sweeps.store.locations import in_job

_QUIET: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}
_TOKEN = secrets.token_hex(32)  # Ray keeps the first that a process uses, also for its next start


def cluster_address(address: str | None) -> str | None:
    """Inside `ray job submit`, Ray's own variable names the cluster."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address or address == "local":
        return None
    if "://" in address:
        raise InputError(
            f"{clean_url(address)} (--address or RAY_ADDRESS) is for `ray job submit` or Ray "
            "Client: submit the sweep as a job, or give HEAD:PORT on one of the cluster's nodes"
        )
    if address != "auto":  # Ray would keep trying for minutes
        host, _, port = address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
        except (ValueError, OverflowError):
            raise InputError(f"--address takes HEAD:PORT or `auto`, not {address!r}") from None
        except OSError as error:
            raise InputError(f"no Ray cluster answers at {address}: {error}") from error
    return address


@contextmanager
def ray_session(
    address: str | None, options: SweepOptions, needs: Needs
) -> Iterator[tuple[Hardware, Path]]:
    """Yields what there is to run on, and a scratch folder."""
    forbid_reports()
    if address and (head := address.rpartition(":")[0]):
        bypass_proxy(head.strip("[]"))
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    # Socket paths are limited to 107 bytes, which a scheduler's TMPDIR can exceed by itself.
    short = "/tmp" if sys.platform != "win32" else None
    scratch = Path(mkdtemp(prefix="sweeps-", dir=short))
    with ray_cleanup.watching(scratch):
        import ray

        if ray.is_initialized():  # by the caller's program, which then also ends it
            yield Hardware.of_cluster(options, needs), scratch
            return
        try:
            if address:
                _join(address)
                hardware = Hardware.of_cluster(options, needs)
            else:
                hardware = Hardware.local(options, needs)
                _start_local(scratch, hardware, needs)
            yield hardware, scratch
        finally:
            ray.shutdown()


def _start_local(scratch: Path, hardware: Hardware, needs: Needs) -> None:
    import ray

    # Without this file in its HOME, a head asks three clouds' metadata addresses where it is.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(scratch),
        "XDG_CACHE_HOME": str(cache_folder().parent),  # where Numba may keep compiled kernels
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),  # `--user` packages hang on HOME
    }
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray listens on every interface
        "RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE": "1",  # or a container's small /dev/shm is an error
        "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
    }
    with patch.dict(os.environ, settings), _for_rays_processes(private), _loopback_stays_loopback():
        ray.init(
            address="local",
            num_cpus=hardware.cpus,
            num_gpus=hardware.gpus,
            object_store_memory=2**28 + needs.shared + 2 * hardware.shared_cache_bytes,
            include_dashboard=False,
            _temp_dir=str(scratch),
            **_QUIET,
        )


def _join(address: str) -> None:
    import ray

    # Results are keyed by the driver's code, so workers must run that. A job brings it along.
    code = {"py_modules": [sys.modules["ids"], sys.modules["sweeps"]], "excludes": ["__pycache__"]}
    try:
        with _loopback_stays_loopback():
            ray.init(address, runtime_env=None if in_job() else code, **_QUIET)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"cannot join the Ray cluster at {address}: {reason}") from error


def _for_rays_processes(variables: dict[str, str]) -> AbstractContextManager[object]:
    """This process keeps its own: other threads read MLflow's and S3's logins from its HOME."""
    from ray._private import services

    class Process(services.ConsolePopen):
        def __init__(self, command: list[str], env: dict[str, str], **options: Any) -> None:
            super().__init__(command, env=env | variables, **options)

    return patch.object(services, "ConsolePopen", Process)


def _loopback_stays_loopback() -> AbstractContextManager[object]:
    """Ray would swap 127.0.0.1 for the machine's LAN address."""
    return patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
