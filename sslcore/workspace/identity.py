"""Which project some data belongs to. Labels move only when that is certain, or when a person says so."""

import heapq
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from sslcore.data.dataset import Dataset
from sslcore.errors import UserError
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.home import Workspace
from sslcore.workspace.schema import inode_of

SHARE_IN_COMMON = 0.5
SAMPLE_SIZE = 32


class Relation(StrEnum):
    """Of new data to a project that it resembles."""

    MOVED = "moved"
    COPY = "copy"
    UNRELATED = "unrelated"


class Lookalike(NamedTuple):
    project: ProjectEntry
    shared: int  # of its labelled, skipped or excluded images, those that the new data has too


class UnclearOrigin(UserError):
    def __init__(self, source: str, lookalike: Lookalike) -> None:
        super().__init__(
            f"{source} looks like a moved or copied “{lookalike.project.name}”. Say which on the Data page."
        )
        self.lookalike = lookalike


def identify(
    workspace: Workspace, source: str, data: Dataset, relation: Relation | None
) -> tuple[str, ProjectEntry | None]:
    """The id of the data's project, and the project whose labels were copied to start it, if that was just done.

    `relation` says what data that resembles another project is. Without one, such data raises `UnclearOrigin`.
    """
    catalogue, sample = Catalogue(workspace), " ".join(heapq.nsmallest(SAMPLE_SIZE, set(data.digests)))
    with FileLock(workspace.home / "projects.lock"):  # two tabs that open one new folder make one project
        entries = catalogue.entries()
        if workspace.holds_in_memory(source):  # its folder is named after its images and labels, which settles it
            entries = [each for each in entries if Path(each.source).parts[-2:] == Path(source).parts[-2:]]
            if not entries:
                return catalogue.add(source, sample), None
            catalogue.place(entries[0], source, sample)  # the workspace may have moved
            return entries[0].id, None
        entries = [each for each in entries if not workspace.holds_in_memory(each.source)]
        found = _recognised(entries, source, data)
        if not found and (lookalike := _lookalike(entries, source, data)):
            if relation is None:
                raise UnclearOrigin(source, lookalike)
            if relation == Relation.COPY:
                return catalogue.add(source, sample, lookalike.project), lookalike.project
            if relation == Relation.MOVED:
                found = lookalike.project
        found = found or _emptied(entries, source)
        if not found:
            return catalogue.add(source, sample), None
        catalogue.place(found, source, sample)
        return found.id, None


def may_have_labels(workspace: Workspace, source: str, part: Dataset) -> bool:
    """Whether stored labels could belong to a folder of which only a part has been read."""
    inode = inode_of(source)
    for entry in Catalogue(workspace).entries():
        if entry.inode == inode and entry.source != source:
            return True
        marks = [] if entry.is_built_in else entry.history.timeline().marks()
        if marks and (entry.source == source or entry.is_away):
            return True
        if _is_enough(sum(event.path in part.stamps for event in marks), len(marks), len(part.stamps)):
            return True
    return False


def _recognised(entries: list[ProjectEntry], source: str, data: Dataset) -> ProjectEntry | None:
    """The project of this very folder under another name, or else the one whose images are still in their place."""
    inode, digests = inode_of(source), set(data.digests)

    def share_here(entry: ProjectEntry) -> float:
        known = set(entry.sample.split())
        if digests.isdisjoint(known) or entry.source != source:
            known |= {str(event.digest) for event in entry.history.timeline().marks()}
        return len(known & digests) / max(len(known), 1)

    # A deleted folder's inode can be given to a new one, so the images have to agree as well.
    renamed = (each for each in entries if inode and each.inode == inode and share_here(each) >= SHARE_IN_COMMON)
    in_place = (each for each in entries if each.source == source and share_here(each))
    return next(renamed, None) or next(in_place, None)


def _emptied(entries: list[ProjectEntry], source: str) -> ProjectEntry | None:
    """Other images in the same folder go on in its project. Another folder under its name does not get its labels."""
    here, inode = (entry for entry in entries if entry.source == source), inode_of(source)
    return next((entry for entry in here if entry.inode == inode or not entry.history.timeline().marks()), None)


def _lookalike(entries: list[ProjectEntry], source: str, data: Dataset) -> Lookalike | None:
    if not Path(source).is_absolute():
        return None
    digests, files, found = set(data.digests), set(zip(data.paths, data.digests, strict=True)), []
    for entry in entries:
        marks = entry.history.timeline().marks()
        # Beside the original, the same images under other paths have been sorted for another purpose.
        is_away = entry.is_away or source in entry.places
        shared = sum(each.digest in digests if is_away else (each.path, each.digest) in files for each in marks)
        if _is_enough(shared, len(marks), len(data)):
            found.append(Lookalike(entry, shared))
    return max(found, key=lambda each: (each.shared, each.project.is_away), default=None)


def _is_enough(shared: int, marked: int, images: int) -> bool:
    return shared > 0 and shared >= SHARE_IN_COMMON * min(marked, images)
