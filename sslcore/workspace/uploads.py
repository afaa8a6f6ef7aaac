"""Keeping files that came through the browser."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from sslcore.data.cache import digest
from sslcore.errors import UserError
from sslcore.files import staged
from sslcore.workspace.home import Workspace

WHOLE_SETS = (".zip", ".npz", ".npy")


def store_upload(workspace: Workspace, files: Mapping[str, bytes]) -> Path:
    """Save files by their relative names, and return what to open. The same upload lands in the same place."""
    paths = {Path(*_safe_parts(name)): content for name, content in files.items()}
    is_set = any(path.suffix.lower() in WHOLE_SETS and len(path.parts) == 1 for path in paths)
    if is_set and len(paths) > 1:
        raise UserError("Upload one zip or array file by itself, or else images only.")
    tops = {path.parts[0] for path in paths}
    if not is_set and (len(tops) > 1 or any(len(path.parts) == 1 for path in paths)):
        tops, paths = {"upload"}, {"upload" / path: content for path, content in paths.items()}
    target = workspace.uploads / digest(*(part for path in sorted(paths) for part in (str(path), paths[path])))[:12]
    if not target.exists():
        with staged(target) as partial:
            for path, content in paths.items():
                (partial / path).parent.mkdir(parents=True, exist_ok=True)
                (partial / path).write_bytes(content)
    return target / tops.pop()


def _safe_parts(name: str) -> list[str]:
    parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
    return [part for part in parts if part.strip("/.")] or ["unnamed"]
