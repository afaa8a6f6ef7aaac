"""What the server holds for all tabs at once: the workspace, open data, the scheduler and annotation models."""

import math
import os
import threading
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from sslcore.annotation.loader import BackgroundLoader
from sslcore.annotation.session import AnnotationSession
from sslcore.app.server import THUMBNAIL
from sslcore.data import sources
from sslcore.data.cache import digest
from sslcore.data.dataset import Dataset
from sslcore.errors import UserError
from sslcore.neighbors.umap_process import UMAP
from sslcore.progress import Progress, silent
from sslcore.scheduler import Scheduler
from sslcore.workspace.catalogue import Catalogue, ProjectEntry
from sslcore.workspace.home import Workspace
from sslcore.workspace.identity import Relation
from sslcore.workspace.project import Project

FIRST_DATA = "digits"
SECONDS_FOR_A_PART = 1.5


@dataclass(frozen=True, eq=False)
class ImageIndex:
    """Numbered images that the browser can ask for."""

    key: str
    data: Dataset
    rows: np.ndarray  # each one's row in `data`, or -1 if it is gone

    @property
    def has_pictures(self) -> bool:
        return not self.data.is_vectors

    def url(self, number: int | str, side: int = THUMBNAIL) -> str | None:
        return f"/sslcore/image/{self.key}/{side}/{number}" if self.has_pictures else None

    def picture(self, number: int, side: int) -> Image.Image | None:
        if self.data.is_vectors or number >= len(self.rows) or self.rows[number] < 0:
            return None
        return self.data.picture(self.rows[number], side // 2 + 1)


@dataclass
class OpenDataset:
    """Open data."""

    fingerprint: str
    session: AnnotationSession  # idle until a page refreshes it
    loader: BackgroundLoader | None = None
    drafts: dict[str, Any] = field(default_factory=dict)  # unsaved grids by strategy, which outlive a reload

    @property
    def project(self) -> Project:
        return self.session.project


class AppState:
    def __init__(self) -> None:
        self.workspace = Workspace()
        self.catalogue = Catalogue(self.workspace)
        self.scheduler = Scheduler()
        self.image_indexes: dict[str, ImageIndex] = {}
        self._held: dict[str, OpenDataset] = {}
        self._opening: dict[str, threading.Lock] = {}
        self._asked_for = os.environ.get("SSLCORE_APP_DATA")
        UMAP.is_ready()

    @property
    def last_source(self) -> str:
        """What a tab opens if its URL does not say."""
        return self._asked_for or next((each.source for each in self.catalogue.entries() if each.opened), FIRST_DATA)

    def note_opened(self, project: Project) -> None:
        self.catalogue.note_opened(project.id)
        self._asked_for = None

    def project(
        self,
        source: str,
        progress: Progress,
        recheck: bool = False,
        part_will_do: bool = False,
        relation: Relation | None = None,
    ) -> Project:
        """With `recheck`, data that changed on disk is read again. `relation` is `identify`'s."""
        with self._opening.setdefault(source, threading.Lock()):
            held = self._held.get(source)
            if held and held.loader and held.loader.whole:
                held = self._held[source] = OpenDataset(held.fingerprint, held.loader.whole)
            fingerprint = sources.fingerprint(source) if held is None or recheck else held.fingerprint
            if held and held.fingerprint == fingerprint and (part_will_do or not held.project.raw.unread):
                entry = self.catalogue.get(held.project.id)
                if entry and entry.source == source and not held.project.has_new_options:
                    return held.project
            if held and held.loader:
                held.loader.stop()
                held.loader = None
            seconds = SECONDS_FOR_A_PART if part_will_do else math.inf
            project = Project(self.workspace, source, progress=progress, seconds=seconds, relation=relation)
            if held:
                held.session.is_retired = True
            self._held[source] = OpenDataset(fingerprint, AnnotationSession(project))
            return project

    def project_with(self, project_id: str, paths: list[str]) -> Project | None:
        """A project by its id, read far enough to know of these images. None if it was deleted."""
        if not (entry := self.catalogue.get(project_id)):
            return None
        project = self.project(entry.source, silent, part_will_do=True)
        if not project.rows.keys() >= set(paths):
            project = self.project(entry.source, silent)
        if project.id != project_id:
            raise UserError(f"The images of “{entry.name}” are not at {entry.source}.")
        return project

    def forget(self, project: ProjectEntry) -> None:
        """Of a deleted project. What is held for it goes when its place is opened again."""
        if self._asked_for == project.source:
            self._asked_for = None
        if (held := self._held.get(project.source)) and held.project.id == project.id:
            held.session.is_retired = True

    def held(self, project: Project) -> OpenDataset:
        return self._held[project.source]

    def session(self, project: Project) -> AnnotationSession:
        return self.held(project).session

    def image_index(
        self, data: Dataset, digests: np.ndarray | None = None, paths: np.ndarray | None = None
    ) -> ImageIndex:
        """All of `data`, or those of its images that had these digests and paths."""
        is_whole = digests is None or paths is None
        image_index = _image_index(
            data, None if is_whole else tuple(zip(digests.tolist(), paths.tolist(), strict=True))
        )  # type: ignore[union-attr]
        self.image_indexes[image_index.key] = image_index
        return image_index


@lru_cache(maxsize=16)
def _image_index(data: Dataset, wanted: tuple[tuple[str, str], ...] | None) -> ImageIndex:
    rows = np.arange(len(data))
    if wanted is not None:
        renamed = {each: row for row, each in enumerate(data.digests)}
        same = {pair: row for row, pair in enumerate(zip(data.digests, data.paths, strict=True))}
        rows = np.array([same.get(pair, renamed.get(pair[0], -1)) for pair in wanted])
    return ImageIndex(digest("".join(data.pixel_keys).encode(), rows.tobytes()), data, rows)


_first_use = threading.Lock()


def app_state() -> AppState:
    with _first_use:
        return _the_state()


@cache
def _the_state() -> AppState:
    return AppState()
