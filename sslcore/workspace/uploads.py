"""Keeping files that came through the browser, as a folder that later uploads can add to."""

import itertools
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from sslcore.data.archives import ARCHIVE_ENDING, is_archive, safe_parts, unpack_with_skipped
from sslcore.data.cache import digest
from sslcore.data.images import SUFFIXES
from sslcore.data.listing import list_folder
from sslcore.data.parquet.shards import find_shards, is_parquet
from sslcore.data.tree import places_of
from sslcore.errors import UserError
from sslcore.files import staged
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.home import Workspace

ARRAYS = (".npz", ".npy")


def store_upload(workspace: Workspace, files: Sequence[tuple[str, bytes]]) -> Path:
    """Save files by their relative names in a new place, and return what to open."""
    paths = [Path(*safe_parts(name.replace(":", "_")) or ["unnamed"]) for name, _ in files]
    is_set = any(len(path.parts) == 1 and (is_archive(path) or path.suffix.lower() in ARRAYS) for path in paths)
    if is_set and len(paths) > 1:
        raise UserError("Upload one zip, tar or array file by itself, or else images or Parquet files only.")
    is_set = is_set or (len(paths) == len(paths[0].parts) == 1 and is_parquet(paths[0]))
    if not is_set and (len({path.parts[0] for path in paths}) > 1 or any(len(path.parts) == 1 for path in paths)):
        paths = ["upload" / path for path in paths]
    target, top = workspace.uploads / secrets.token_hex(6), paths[0].parts[0]
    with staged(target) as partial:
        for path, (_, content) in zip(paths, files, strict=True):
            _free_place(partial / path).write_bytes(content)
        if is_set and is_archive(paths[0]):
            top = _unpacked(partial / top).name
            (partial / paths[0]).unlink()
        if not _is_in_parquet(partial / top) and (partial / top).is_dir() and not list_folder(partial / top).stamps:
            raise UserError("There are no images in this upload.")
    return target / top


def takes_more(project: ProjectEntry) -> bool:
    """A person's own folder is never written to."""
    source = Path(project.source)
    if not project.is_upload or project.is_away or source.suffix.lower() in ARRAYS:
        return False
    return not (project.workspace.holds_in_memory(project.source) or _is_in_parquet(source))


def add_upload(project: ProjectEntry, upload: Path) -> tuple[str, int]:
    """Move what `store_upload` kept into an uploaded project. Returns where that is, and how many images were new."""
    try:
        if not (takes_more(project) and upload.is_dir()) or _is_in_parquet(upload):
            raise UserError("Only images can be added, and only to a project of uploaded images.")
        root = Path(project.source)
        if root.is_file():
            root = _unpacked(root)
            Catalogue(project.workspace).place(project, str(root), project.sample)
        present = {digest(file.read_bytes()) for file in _images(root)}
        new = [file for file in _images(upload) if digest(file.read_bytes()) not in present]
        # A folder with only images in it, added to class folders, is a class.
        is_class = _has_folders(root) and not _has_folders(upload) and upload.name not in ("upload", root.name)
        base, home = (upload.parent, _beside_the_classes(root)) if is_class else (upload, root)
        for file in new:
            file.rename(_free_place(home / file.relative_to(base)))
        return str(root), len(new)
    finally:
        shutil.rmtree(upload.parent)


def _is_in_parquet(source: Path) -> bool:
    """Whether its images are. Parquet files that cannot be used are refused."""
    shards = find_shards(source)
    return shards is not None and shards.outnumber_pictures


def _unpacked(archive: Path) -> Path:
    """A folder beside the archive, in which each image has the path that it had in the archive."""
    folder = _free_place(archive.with_name(ARCHIVE_ENDING.sub("", archive.name).strip(". ") or "upload"))
    with staged(folder) as partial:
        root, skipped = unpack_with_skipped(archive, partial.with_name(".unpacked"))
        for path, reason in skipped:
            if Path(path).suffix.lower() in SUFFIXES:  # the folder would keep no trace of it
                raise UserError(f"In {archive.name}, {path} is {reason}.")
        root.rename(partial)
    return folder


def _images(folder: Path) -> Iterator[Path]:
    return (folder / path for path in list_folder(folder).stamps)


def _beside_the_classes(root: Path) -> Path:
    """The folder that holds the training classes, which may lie inside a wrapper or a split."""
    for folder, place in sorted(places_of({path.rpartition("/")[0] for path in list_folder(root).stamps}).items()):
        if place.levels and place.part in (None, "train"):
            chain = folder.split("/")
            return root.joinpath(*chain[: chain.index(place.levels[0])])
    return root


def _has_folders(folder: Path) -> bool:
    return any(file.parent != folder for file in _images(folder))


def _free_place(file: Path) -> Path:
    """Different photos can share a name, and none may be lost."""
    file.parent.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([file], (file.with_stem(f"{file.stem} ({number})") for number in itertools.count(2)))
    return next(name for name in names if not name.exists())
