"""Files of our own: written so that nobody sees half of one, and read so that damage is named."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import FileLock
from safetensors import SafetensorError

from sslcore.errors import UserError

SCRATCH_PREFIX = ".sslcore-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder, two levels below `parent` (by default the system's temporary folder), for one piece of work.

    If the process is killed, the folder is removed when the next one is made in the same place.
    """
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    holder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))
    lock = FileLock(holder / "lock", thread_local=False)
    try:
        with suppress(OSError, NotImplementedError):  # on a drive without locks, nobody else can take it either
            lock.acquire()
        (holder / "content").mkdir()  # only now, so that a folder with content and no lock is surely abandoned
        yield holder / "content"
    finally:
        shutil.rmtree(holder / "content", ignore_errors=True)
        lock.release()
        shutil.rmtree(holder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    for holder in parent.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError, NotImplementedError):  # in use, or another user's
            if not holder.is_symlink() and (holder / "content").exists():
                with FileLock(holder / "lock").acquire(blocking=False):
                    shutil.rmtree(holder / "content", ignore_errors=True)
                shutil.rmtree(holder)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Make a file or folder at the path given; it takes the place of `target` once complete."""
    with scratch_folder(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


@contextmanager
def undamaged(file: Path, remedy: str = "Delete that run, and train again.") -> Iterator[None]:
    """For reading a file of our own."""
    try:
        yield
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error, SafetensorError) as error:
        raise UserError(f"{file} is damaged. {remedy}") from error


def known_fields(kind: Any, stored: Any, **given: Any) -> dict[str, Any]:
    """Arguments for the dataclass `kind` from a stored record, to which another version may have added fields."""
    names = {each.name for each in fields(kind)}
    return {name: value for name, value in dict(stored).items() if name in names} | given


def require_unused(target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise UserError(f"{target} already exists. Choose another name, or remove it first.")
