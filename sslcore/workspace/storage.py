"""What takes up room in a workspace, and removing it. Labels and uploads are never on the list."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.workspace.home import Workspace
from sslcore.workspace.run import Run


class Item(NamedTuple):
    name: str
    kind: str  # "run", "study" or "cache"
    bytes: int


def stored(workspace: Workspace) -> list[Item]:
    """The largest first. A study's size is that of its own record; its runs are listed as runs."""
    items = (Item(name, kind, _size(path)) for name, (kind, path) in _places(workspace).items())
    return sorted(items, key=lambda item: -item.bytes)


def delete(workspace: Workspace, names: list[str]) -> None:
    places = _places(workspace)
    if unknown := [name for name in names if name not in places]:
        raise UserError(f"There is no run, study or cache {unknown[0]!r}. `sslcore storage` lists them.")
    for kind, path in (places[name] for name in dict.fromkeys(names)):
        if kind == "run":
            Run.remove(path)
        elif path.is_dir() and not path.is_symlink():
            with scratch_folder(path.parent) as scratch:  # it goes in one step, so that no reader finds half of it
                path.rename(scratch / path.name)
        else:
            path.unlink()


def _places(workspace: Workspace) -> dict[str, tuple[str, Path]]:
    places = {path.name: ("run", path) for path in workspace.runs.glob("[!.]*")}
    places |= {path.stem: ("study", path) for path in workspace.studies.glob("*.json")}
    return places | {
        f"cache/{path.stem}": ("cache", path) for path in workspace.cache.glob("[!.]*") if "-journal" not in path.name
    }


def _size(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with contextlib.suppress(FileNotFoundError):  # a run may be writing
            total += file.stat().st_size if file.is_file() else 0
    return total
