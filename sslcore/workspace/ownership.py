"""Which process, if any, is training a run."""

from pathlib import Path

from filelock import FileLock, Timeout

from sslcore.errors import UserError


def take_ownership(folder: Path) -> FileLock:
    """A lock held by the process that trains the run. The system releases it however that process ends."""
    lock = FileLock(folder / "lock", thread_local=False)
    with FileLock(folder / "readers.lock"):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"Run {folder.name} is still going.") from None
    return lock


def is_owned(folder: Path) -> bool:
    # Readers take turns, or one's brief test would look like an owner to another.
    with FileLock(folder / "readers.lock"):
        try:
            with FileLock(folder / "lock").acquire(blocking=False):
                return False
        except Timeout:
            return True
