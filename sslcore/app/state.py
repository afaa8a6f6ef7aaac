"""What the server holds for all tabs at once: the workspace, open data, the scheduler and annotation models."""

import math
import os
import threading
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sslcore.annotation.loader import BackgroundLoader
from sslcore.annotation.session import AnnotationSession
from sslcore.data import sources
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


@dataclass
class OpenDataset:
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
        self._open: dict[str, OpenDataset] = {}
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
            opened = self._open.get(source)
            if opened and opened.loader and opened.loader.whole:
                opened = self._open[source] = OpenDataset(opened.fingerprint, opened.loader.whole)
            fingerprint = sources.fingerprint(source) if opened is None or recheck else opened.fingerprint
            if opened and opened.fingerprint == fingerprint and (part_will_do or not opened.project.raw.unread):
                entry = self.catalogue.get(opened.project.id)
                if entry and entry.source == source and not opened.project.has_new_options:
                    return opened.project
            if opened and opened.loader:
                opened.loader.stop()
                opened.loader = None
            seconds = SECONDS_FOR_A_PART if part_will_do else math.inf
            project = Project(self.workspace, source, progress=progress, seconds=seconds, relation=relation)
            if opened:
                opened.session.stop()
            self._open[source] = OpenDataset(fingerprint, AnnotationSession(project, self.scheduler))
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
        if (opened := self._open.get(project.source)) and opened.project.id == project.id:
            opened.session.stop()

    def open_dataset(self, project: Project) -> OpenDataset:
        return self._open[project.source]

    def session(self, project: Project) -> AnnotationSession:
        return self.open_dataset(project).session


_first_use = threading.Lock()


def app_state() -> AppState:
    with _first_use:
        return _the_state()


@cache
def _the_state() -> AppState:
    return AppState()
