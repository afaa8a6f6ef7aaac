"""Reading the rest of a large folder while its first part is being labelled."""

import contextlib
import threading
import time

from sslcore.annotation.session import AnnotationSession
from sslcore.errors import UserError, plain_words
from sslcore.progress import Stopped
from sslcore.tracker import ProgressTracker
from sslcore.workspace.project import Project


class BackgroundLoader:
    def __init__(self, part: AnnotationSession) -> None:
        self.tracker = ProgressTracker()
        self.whole: AnnotationSession | None = None  # set once it has picks to take over with
        self.error: str | None = None
        self._is_stopping = False
        threading.Thread(target=self._read, args=(part,), name="remainder", daemon=True).start()

    def stop(self) -> None:
        self._is_stopping = True

    def _report(self, activity: str, done: int, total: int) -> None:
        if self._is_stopping:
            raise Stopped
        self.tracker(activity, done, total)

    def _read(self, part: AnnotationSession) -> None:
        try:
            with contextlib.suppress(Stopped):
                project = Project(part.project.workspace, part.project.source, progress=self._report)
                whole = AnnotationSession(project, part.settings.mode, part.strategy)
                part.is_retired = True
                whole.refresh()
                while whole.state is None and whole.is_busy:
                    time.sleep(0.05)
                self.whole = whole
        except (UserError, OSError) as error:
            self.error = plain_words(error)
