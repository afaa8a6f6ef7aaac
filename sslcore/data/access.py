"""The data root: a server that others can reach reads nothing outside it."""

import os
from pathlib import Path

from sslcore.errors import UserError

ROOTS = "SSLCORE_DATA_ROOT"  # folders, separated as in PATH
PASSWORD = "SSLCORE_PASSWORD"
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def may_read(path: Path) -> bool:
    """Symbolic links are followed first, so that none leads out."""
    roots = [Path(root).expanduser().resolve() for root in os.environ.get(ROOTS, "").split(os.pathsep) if root]
    return not roots or any(map(path.resolve().is_relative_to, roots))


def readable(typed: str | Path) -> Path:
    """The same refusal whether or not the path exists, which would itself tell something."""
    path = Path(typed).expanduser()
    if not may_read(path):
        raise UserError(f"This server reads only beneath {os.environ[ROOTS].partition(os.pathsep)[0]}.")
    return path.resolve()


def require_protection(address: str | None) -> None:
    if address not in LOOPBACK and not (os.environ.get(PASSWORD) and os.environ.get(ROOTS)):
        raise UserError(
            f"Other computers could reach {address or 'this address'}, so it needs a password in {PASSWORD} and a "
            f"data root in {ROOTS} (or --data-root)."
        )
