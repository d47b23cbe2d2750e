"""Starting a private Ray on loopback, or joining a cluster."""

import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from logging import ERROR
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ids.errors import InputError
from ids.urls import clean_url
from sweeps.execution import local_ray, ray_cleanup
from sweeps.execution.memory import Needs
from sweeps.execution.resources import Hardware
from sweeps.offline import bypass_proxy, forbid_reports
from sweeps.spec.options import SweepOptions
from sweeps.store.locations import in_job

_LOOPBACK = "::ffff:127.0.0.1"
# Ray keeps the first of these that a process uses, also for its next start.
_ACCESS = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


def cluster_address(address: str | None) -> str | None:
    """The cluster to join, once it has answered; or None for a private Ray."""
    if not (address := _named(address)):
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
def importing_ray(address: str | None) -> Iterator[None]:
    """Ray reads these settings once, as it is first imported. `address` is as the user gave it."""
    forbid_reports()
    first = "ray" not in sys.modules
    # Older versions do not ask for a token by themselves.
    mode = {} if _named(address) else {"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token")}
    with environment(local_ray.ON_LOOPBACK | mode | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}):
        yield
    if first and "ray" in sys.modules:
        _ACCESS.update(mode)


@contextmanager
def ray_session(
    address: str | None,
    options: SweepOptions,
    needs: Needs,
    meanwhile: Callable[[], object] = tuple,
) -> Iterator[tuple[Hardware, Path]]:
    """Yields what there is to run on, and a scratch folder. A private Ray calls `meanwhile`."""
    # Socket paths are limited to 107 bytes, which a scheduler's TMPDIR can exceed by itself.
    short = "/tmp" if sys.platform != "win32" else None
    scratch = Path(mkdtemp(prefix="sweeps-", dir=short))
    with ray_cleanup.watching(scratch), ExitStack() as stack:
        with importing_ray(address or "local"):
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
                stack.enter_context(_local_ray(scratch, hardware, needs, meanwhile))
            yield hardware, scratch
        finally:
            ray.shutdown()


def _named(address: str | None) -> str | None:
    """Inside `ray job submit`, Ray's own variable names the cluster."""
    address = address or os.environ.get("RAY_ADDRESS")
    return address if address and address != "local" else None


@contextmanager
def _local_ray(
    scratch: Path, hardware: Hardware, needs: Needs, meanwhile: Callable[[], object]
) -> Iterator[None]:
    access = {name: os.environ.get(name) or value for name, value in _ACCESS.items()}
    store = 2**28 + needs.shared + 2 * hardware.shared_cache_bytes
    sizes = hardware.cpus, hardware.gpus, store
    with local_ray.running(scratch, *sizes, access, meanwhile) as address:
        with environment(access):
            _connect(address)
        yield


def _join(address: str) -> None:
    import ray

    # Results are keyed by the driver's code, so workers must run that. A job brings it along.
    code = {"py_modules": [sys.modules["ids"], sys.modules["sweeps"]], "excludes": ["__pycache__"]}
    try:
        _connect(address, None if in_job() else code)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"cannot join the Ray cluster at {address}: {reason}") from error


def _connect(address: str, runtime_env: dict[str, Any] | None = None) -> None:
    import ray

    host, _, port = address.rpartition(":")
    if host in ("127.0.0.1", "localhost"):
        # If the caller's program imported Ray, it would swap those two for the LAN's address.
        host, address = _LOOPBACK, f"[{_LOOPBACK}]:{port}"
    if host:
        bypass_proxy(host.strip("[]"))
    with importing_ray(address):
        ray.init(address, runtime_env=runtime_env, logging_level=ERROR, log_to_driver=False)


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, it keeps what a plug-in or another thread sets meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
