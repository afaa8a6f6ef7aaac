"""From a project and a request to the data and labels that a run trains on, and what has become of them since."""

from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import numpy as np

from sslcore.config import TrainConfig
from sslcore.data.bags import deal_labels, reveal_whole_bags
from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.domains import join
from sslcore.data.realism import Realism
from sslcore.errors import UserError
from sslcore.methods import METHODS
from sslcore.workspace.history import Action, Event
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run


def training_data(project: Project, settings: TrainConfig, realism: Realism, use_held_out: bool = False) -> Dataset:
    annotations = project.annotations()
    data = annotations.data
    if use_held_out:
        data = replace(data, roles=np.where(annotations.excluded, Role.ASIDE, Role.POOL))
    if METHODS[settings.method].learns_from_bags:
        data = deal_labels(data, annotations.excluded)
    data = realism.apply(data, settings.seed)
    return join(data, project.beside(settings.source_domain).data) if settings.source_domain else data


def fingerprint(project: Project, source: str | None = None) -> str:
    """Of all the images and labels that work on this project reads, with those of any source domain."""
    return digest(project.data.fingerprint, source and project.beside(source).data.fingerprint)


def has_changed(project: Project, source: str | None, earlier: str) -> bool:
    try:
        return fingerprint(project, source) != earlier
    except UserError:  # the source domain is gone
        return True


def data_of(run: Run, project: Project) -> Dataset:
    """With the labels as they were when the run was planned."""
    project = project.snapshot().read_as(run.options)
    if run.fingerprint and has_changed(project, run.source_domain, run.fingerprint):
        project = project.snapshot(run.revision)
    return training_data(project, run.settings(), Realism(**run.realism), run.uses_held_out)


def is_data_of(run: Run, data: Dataset) -> bool:
    return data.classes == run.classes and np.array_equal(np.array(data.digests)[data.pool], run.pool().digests)


def run_is_outdated(run: Run, project: Project) -> bool:
    """Whether the images, classes, labels or roles now differ from those that the run read."""
    if run.fingerprint:
        return has_changed(project, run.source_domain, run.fingerprint)
    return _pool_has_changed(run.folder, project, project.revision)


@lru_cache(maxsize=4)
def _pool_has_changed(folder: Path, project: Project, revision: int) -> bool:
    """A run that stored no fingerprint still has its pool."""
    run = Run.load(folder)
    try:
        data = training_data(project.snapshot(revision), run.settings(), Realism(**run.realism), run.uses_held_out)
    except UserError:
        return True
    return not (is_data_of(run, data) and np.array_equal(data.labels[data.pool], run.pool().truth))


def classes_today(run: Run, project: Project) -> list[str]:
    """The run's classes under the names that they have now. Merged ones share a name."""
    project = project.snapshot()
    today, names = project.data.classes, list(run.classes)
    if run.revision != project.revision:
        then, now = _renames(project, run.revision or 0), _renames(project, project.revision)
        kept = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(then, now, strict=False))))
        undone, added = then[kept:], now[kept:]
        for label, name in enumerate(run.classes):
            if run.revision is None and name in today:  # there is no telling which renames came before the run
                continue
            origins = [each for each in (name, *(str(e.value) for e in undone)) if _renamed(each, undone) == name]
            names[label] = next((new for each in origins if (new := _renamed(each, added)) in today), name)
    if missing := [label for label, name in enumerate(names) if name not in today]:
        # A class folder that was renamed on disk leaves no event, but all its images share the new name.
        pool, labels = run.pool(), dict(zip(project.data.digests, project.data.label_names(), strict=True))
        for label in missing:
            if len(found := {labels.get(each) for each in pool.digests[pool.truth == label]} - {None}) == 1:
                names[label] = str(found.pop())
    return names


def _renames(project: Project, revision: int) -> list[Event]:
    return [event for event in project.history.timeline(revision).events if event.action == Action.RENAME_CLASS]


def _renamed(name: str, renames: list[Event]) -> str:
    for event in renames:
        if name == event.value:
            name = str(event.target)
    return name


def reveal_budget(data: Dataset, settings: TrainConfig, realism: Realism) -> Pool:
    """The budget counts the target's labels. A source domain's are all given."""
    rows = data.pool
    truth, bags, from_source = data.labels[rows], data.bags[rows], data.from_source[rows]
    own = np.where(from_source, UNLABELLED, truth)
    labels, validation = realism.reveal(own, len(data.classes), settings.budget, settings.seed)
    if METHODS[settings.method].learns_from_bags:
        labels = reveal_whole_bags(labels, truth, bags)
    paths, digests = np.array(data.paths)[rows], np.array(data.digests)[rows]
    labels = np.where(from_source, truth, labels)
    return Pool(paths, digests, data.copies[rows], truth, labels, validation, bags, from_source)
