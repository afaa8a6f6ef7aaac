"""From a project and a request to the data and labels that a run trains on."""

from dataclasses import replace

import numpy as np

from sslcore.data.bags import deal_labels, reveal_whole_bags
from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.domains import join
from sslcore.data.realism import Realism
from sslcore.methods import find_method
from sslcore.training.recipe import Settings
from sslcore.workspace.project import Project
from sslcore.workspace.run import Pool, Run


def training_data(project: Project, settings: Settings, realism: Realism, use_held_out: bool = False) -> Dataset:
    annotations = project.annotations()
    data = annotations.data
    if use_held_out:
        data = replace(data, roles=np.where(annotations.excluded, Role.ASIDE, Role.POOL))
    if find_method(settings.method).learns_from_bags:
        data = deal_labels(data, annotations.excluded)
    data = realism.apply(data, settings.seed)
    return join(data, project.beside(settings.source).data) if settings.source else data


def data_of(run: Run, project: Project) -> Dataset:
    return training_data(project, run.settings(), Realism(**run.realism), run.uses_held_out)


def reveal_budget(data: Dataset, settings: Settings, realism: Realism) -> Pool:
    """The budget counts the target's labels. A source domain's are all given."""
    rows = data.pool
    truth, bags, from_source = data.labels[rows], data.bags[rows], data.from_source[rows]
    own = np.where(from_source, UNLABELLED, truth)
    labels, validation = realism.reveal(own, len(data.classes), settings.budget, settings.seed)
    if find_method(settings.method).learns_from_bags:
        labels = reveal_whole_bags(labels, truth, bags)
    paths, digests = np.array(data.paths)[rows], np.array(data.digests)[rows]
    labels = np.where(from_source, truth, labels)
    return Pool(paths, digests, data.copies[rows], truth, labels, validation, bags, from_source)
