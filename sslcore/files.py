"""Writing files so that nobody sees half of one."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from sslcore.errors import UserError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Make a file or folder at the path given; it takes the place of `target` once complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch)


@contextmanager
def undamaged(file: Path, remedy: str = "Delete that run, and train again.") -> Iterator[None]:
    """For reading a file of our own."""
    try:
        yield
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error, SafetensorError) as error:
        raise UserError(f"{file} is damaged. {remedy}") from error


def require_unused(target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise UserError(f"{target} already exists. Choose another name, or remove it first.")
