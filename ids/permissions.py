"""A file that replaces another is open to the same people."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the mode of `old`, if that exists, and its group and owner where it may."""
    with suppress(FileNotFoundError, PermissionError):  # some file systems have no permissions
        status = old.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(new, -1, status.st_gid)
                os.chown(new, status.st_uid, -1)
        shutil.copymode(old, new)


def share_like(old: Path, new: Path) -> None:
    """Opens `new` to the same others as `old`. Either may be a folder; the owner's rights stay."""
    with suppress(FileNotFoundError, PermissionError):
        own, others = new.stat().st_mode & 0o7700, old.stat().st_mode & 0o077
        if new.is_dir() and not old.is_dir():
            others |= (others & 0o044) >> 2  # who may read may enter
        copy_permissions(old, new)
        new.chmod(own | others)
