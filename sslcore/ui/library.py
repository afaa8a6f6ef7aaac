"""What the server holds for all tabs at once: the workspace, open data, the worker and annotation models."""

import contextlib
import json
import math
import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from sslcore.data import sources
from sslcore.data.access import may_read
from sslcore.data.builtin import BUILT_IN
from sslcore.data.cache import digest
from sslcore.data.dataset import Dataset
from sslcore.files import staged
from sslcore.geometry.umap_process import UMAP
from sslcore.progress import Progress
from sslcore.runs.annotator import Annotator
from sslcore.runs.remainder import Remainder
from sslcore.studies.worker import Worker
from sslcore.ui.server import THUMBNAIL
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project

MOST_RECENT = 12
SECONDS_FOR_A_PART = 1.5


@dataclass(frozen=True, eq=False)
class Album:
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
class Held:
    """Open data."""

    fingerprint: str
    annotator: Annotator  # idle until a page refreshes it
    remainder: Remainder | None = None

    @property
    def project(self) -> Project:
        return self.annotator.project


class Library:
    def __init__(self) -> None:
        self.workspace = Workspace()
        self.worker = Worker()
        self.albums: dict[str, Album] = {}
        self._held: dict[str, Held] = {}
        self._opening: dict[str, threading.Lock] = {}
        self._recent_file = self.workspace.home / "recent.json"
        if asked := os.environ.get("SSLCORE_APP_DATA"):
            self.remember(asked)
        UMAP.is_ready()

    def project(self, source: str, progress: Progress, recheck: bool = False, part_will_do: bool = False) -> Project:
        """With `recheck`, data that changed on disk is read again."""
        with self._opening.setdefault(source, threading.Lock()):
            held = self._held.get(source)
            if held and held.remainder and held.remainder.whole:
                held = self._held[source] = Held(held.fingerprint, held.remainder.whole)
            fingerprint = sources.fingerprint(source) if held is None or recheck else held.fingerprint
            if held is None or held.fingerprint != fingerprint or (held.project.raw.unread and not part_will_do):
                if held and held.remainder:
                    held.remainder.stop()
                    held.remainder = None
                seconds = SECONDS_FOR_A_PART if part_will_do else math.inf
                project = Project(self.workspace, source, progress=progress, seconds=seconds)
                if held:
                    held.annotator.is_retired = True
                self._held[source] = Held(fingerprint, Annotator(project))
            return self._held[source].project

    def held(self, project: Project) -> Held:
        return self._held[project.source]

    def annotator(self, project: Project) -> Annotator:
        return self.held(project).annotator

    def album(self, data: Dataset, digests: np.ndarray | None = None, paths: np.ndarray | None = None) -> Album:
        """All of `data`, or those of its images that had these digests and paths."""
        is_whole = digests is None or paths is None
        album = _album(data, None if is_whole else tuple(zip(digests.tolist(), paths.tolist(), strict=True)))  # type: ignore[union-attr]
        self.albums[album.key] = album
        return album

    def recent(self) -> list[str]:
        remembered = []
        with contextlib.suppress(OSError, ValueError):  # it is only a convenience
            remembered = json.loads(self._recent_file.read_text())
        return [each for each in remembered if each in BUILT_IN or (may_read(Path(each)) and Path(each).exists())]

    def remember(self, source: str) -> None:
        recent = self.recent()
        if recent[:1] != [source]:
            with contextlib.suppress(OSError), staged(self._recent_file) as partial:
                partial.write_text(json.dumps(list(dict.fromkeys([source, *recent]))[:MOST_RECENT]))


@lru_cache(maxsize=16)
def _album(data: Dataset, wanted: tuple[tuple[str, str], ...] | None) -> Album:
    rows = np.arange(len(data))
    if wanted is not None:
        renamed = {each: row for row, each in enumerate(data.digests)}
        same = {pair: row for row, pair in enumerate(zip(data.digests, data.paths, strict=True))}
        rows = np.array([same.get(pair, renamed.get(pair[0], -1)) for pair in wanted])
    return Album(digest("".join(data.digests).encode(), rows.tobytes()), data, rows)


_first_use = threading.Lock()


def library() -> Library:
    with _first_use:
        return _the_library()


@cache
def _the_library() -> Library:
    return Library()
