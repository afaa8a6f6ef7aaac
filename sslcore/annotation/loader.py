"""Reading the rest of a large folder while its first part is being labelled."""

import time

from sslcore.annotation.session import AnnotationSession
from sslcore.scheduler import Priority, Task
from sslcore.workspace.project import Project


class BackgroundLoader(Task):
    noun = "loader"

    def __init__(self, part: AnnotationSession) -> None:
        super().__init__()
        self.whole: AnnotationSession | None = None  # set once it has picks to take over with
        self._part = part
        part.scheduler.submit(self, Priority.INTERACTIVE)

    def work(self) -> None:
        part = self._part
        project = Project(part.project.workspace, part.project.source, progress=self.report)
        whole = AnnotationSession(project, part.scheduler, part.settings.mode, part.strategy)
        part.stop()
        whole.refresh()
        while whole.state is None and whole.is_busy:
            time.sleep(0.05)
        self.whole = whole
