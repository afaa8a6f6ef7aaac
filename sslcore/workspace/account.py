"""How a project's data was read, what looks odd in it, and what a person still has to settle."""

import shlex
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from sslcore.data.account import Account, Alternative
from sslcore.data.dataset import UNLABELLED, Dataset, Role
from sslcore.data.splits import FEWEST_PER_CLASS
from sslcore.data.vocabulary import part_named
from sslcore.errors import UserError
from sslcore.wording import counted, listed, quoted
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.history import Action
from sslcore.workspace.label_files import tables_with_labels
from sslcore.workspace.project import Project


class Question(NamedTuple):
    """Which of the data's own names are its classes."""

    doubt: str
    alternatives: list[Alternative]
    in_use: Alternative | None

    def in_words(self) -> str:
        meanwhile = f"they come from {self.in_use.in_a_sentence}" if self.in_use else "there are none"
        return f"{self.doubt} Until you choose the classes, {meanwhile}."

    def with_flags(self) -> str:
        ways = [f"{_flags(way)} for {way.in_a_sentence}" for way in self.alternatives]
        return f"{self.in_words()} Give {', '.join(ways)}, or --classes none."


class Offer(NamedTuple):
    data: Dataset
    changes: list[str]  # clauses


def account_of(project: Project) -> Account:
    raw, now = project.raw, project.annotations()
    keeps_own = project.folders_are_classes
    file = project.file_labels or (project.metadata if keeps_own else None)
    own = raw.label_account if keeps_own else Account()
    account = (
        own + (file.account if file else Account()) + _imports(now) + raw.account + _test_account(now) + _copies(raw)
    )
    if project.options.literal:
        account += Account(["It is read literally: wrappers, masks and further split names are not looked for."])
    if file or now.has_own_test_set or (keeps_own and raw.classes):  # not while someone is labelling from nothing
        account += _class_account(now.data)
    return account


def alternatives_of(project: Project) -> tuple[list[Alternative], Alternative | None]:
    """The ways to find the data's own classes, and the one in use."""
    raw = project.raw
    ways, names = (raw.label_account + raw.account).alternatives, raw.label_names()
    if project.metadata:
        names = [project.metadata.labels.get(row) for row in range(len(raw))]
        ways = [Alternative("The metadata file's labels", {}, names), *ways]
    in_use = next((way for way in ways if way.names == names), None)
    if in_use is None and raw.classes and raw.root:
        ways = [in_use := Alternative("The data's own labels", {}, names), *ways]
    return ways, in_use if project.folders_are_classes else None


def question_of(project: Project) -> Question | None:
    doubt = project.raw.label_account.doubt or project.raw.account.doubt
    # Someone who has begun to label images that have no classes has answered.
    is_under_way = not project.raw.classes and project.annotations().labelled_in_order
    if not doubt or project.metadata or is_under_way or project.has_chosen_classes:
        return None
    return Question(doubt, *alternatives_of(project))


def unused_tables(project: Project) -> dict[str, int]:
    """The tables among the images that say something new, each with the number of images that it would label."""
    if project.label_file or not project.raw.tables:
        return {}
    now = project.annotations()
    names, given, counts = now.data.label_names(), set(now.labelled_in_order), {}
    for table, labels in tables_with_labels(project.raw).items():
        rows = [row for row in labels if row not in given and not now.excluded[row]]
        pairs = {(names[row], labels[row]) for row in rows if names[row]}
        # A table that only numbers the class folders adds nothing to them.
        renames_classes = len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})
        counts[table] = sum(names[row] is None or not renames_classes for row in rows)
    return {table: count for table, count in counts.items() if count}


def describe_table(table: str, count: int) -> str:
    return f"{table} seems to hold labels for {counted(count, 'image')}, and is not in use."


def better_reading(project: Project) -> Offer | None:
    """For a project that has been read literally from its start: what inferring would change, if anything."""
    if not project.options.literal or project.has_chosen_literal or project.raw.unread:
        return None
    try:
        inferred = project.snapshot().read_as(replace(project.options, literal=False, class_level=None))
    except UserError:
        return None
    changes = _differences(project.data, inferred.data)
    if not project.folders_are_classes and inferred.raw.classes not in ([], project.raw.classes):
        changes.append(f"{quoted(inferred.raw.classes)} could be turned on as classes")
    return Offer(inferred.data, changes) if changes else None


def notices_with_flags(project: Project) -> list[str]:
    """Everything that needs a look, with the way to settle it on the command line."""
    question, better = question_of(project), better_reading(project)
    tables = [
        f"{describe_table(table, count)} `sslcore labels import` stores them."
        for table, count in unused_tables(project).items()
    ]
    offer = [f"With --no-literal, {listed(better.changes)}."] if better else []
    return [*([question.with_flags()] if question else []), *offer, *tables, *account_of(project).notices]


def _imports(now: Annotations) -> Account:
    """The latest import of each file, of the last few."""
    latest = {event.target: event.value for event in now.timeline.events if event.action == Action.IMPORT}
    return Account([f"Labels were imported from {file}. {how}".strip() for file, how in latest.items()][-3:])


def _copies(data: Dataset) -> Account:
    if not (copies := len(data) - len(np.unique(data.copies))) or data.is_vectors:
        return Account()
    sentence = f"Copies of other images in the data: {copies:,} of {len(data):,}."
    return Account(notices=[sentence]) if copies > len(data) / 10 else Account([sentence])


def _test_account(now: Annotations) -> Account:
    data, summary, notices = now.data, [], []
    scored = data.test[~now.spot_checked[data.test]]
    parts = {data.parts[row] for row in scored} if data.parts else {"train"}
    if len(scored) and parts == {"train"}:
        if lists := [table for table in data.tables if part_named(PurePosixPath(table).stem) == "test"]:
            notices.append(f"{lists[0]} may list a test set, and is not used. Import a table with a split column.")
        summary.append(f"A fifth of the labels that came with it is kept for testing: {counted(len(scored), 'image')}.")
    elif len(scored) and "test" not in parts:
        summary.append(f"The validation part is scored, as no test part has labels: {counted(len(scored), 'image')}.")
    elif len(scored) and data.parts and "val" in data.parts and "val" not in parts:
        summary.append("The test part is scored, and the validation part is trained on.")
    elif not len(data.test) and len(data.classes) > 1 and (data.labels[data.pool] != UNLABELLED).all():
        summary.append(
            f"Nothing is kept for testing. That takes a split, or {FEWEST_PER_CLASS} images in most classes."
        )
    if idle := int(((data.roles == Role.TEST) & (data.labels == UNLABELLED)).sum()):
        summary.append(f"Held out with no label, and so neither trained on nor scored: {counted(idle, 'image')}.")
    return Account(summary, notices)


def _class_account(data: Dataset) -> Account:
    def counts(rows: np.ndarray) -> np.ndarray:
        labels = data.labels[rows]
        return np.bincount(labels[labels != UNLABELLED], minlength=len(data.classes))

    def names(mask: np.ndarray) -> str:
        return quoted([data.classes[label] for label in np.flatnonzero(mask).tolist()])

    trained, scored, notices = counts(data.pool), counts(data.test), []
    present = trained + scored
    if np.count_nonzero(present) == 1:
        notices.append(f"There is only one class, {names(present)}.")
    if np.count_nonzero(present) > 10 and np.median(present[present > 0]) == 1:
        notices.append(f"Most of the {len(data.classes):,} classes have one image. They may be names, not classes.")
    if trained.any() and (unseen := (scored > 0) & (trained == 0)).any():
        notices.append(
            f"These classes are in the test set only, so no model can get them right: {names(unseen)}. "
            "If one is another spelling, merge the two under Classes on the Annotate page."
        )
    elif np.count_nonzero(scored) == 1 < np.count_nonzero(trained):
        notices.append(f"Every test image is of the class {names(scored)}.")
    return Account(notices=notices)


def _differences(old: Dataset, new: Dataset) -> list[str]:
    changes = []
    if old.paths != new.paths:
        changes.append(f"there would be {counted(len(new), 'image')} in place of {len(old):,}")
    old_names = dict(zip(old.paths, old.label_names(), strict=True))
    new_names = dict(zip(new.paths, new.label_names(), strict=True))
    if old.classes != new.classes:
        changes.append(f"the classes would be {quoted(new.classes)}" if new.classes else "there would be no classes")
    elif moved := sum(name != new_names.get(path, name) for path, name in old_names.items()):
        changes.append(f"{counted(moved, 'image')} would change class")
    if len(old.test) != len(new.test):
        changes.append(f"{counted(len(new.test), 'image')} would be scored in place of {len(old.test):,}")
    elif (held_out := int((new.roles == Role.TEST).sum())) != (old.roles == Role.TEST).sum():
        changes.append(f"{counted(held_out, 'image')} would be held out")
    if old.array is not None and new.array is not None:
        has_new_pixels = not np.array_equal(old.array, new.array[: len(old)])
    else:
        has_new_pixels = new.is_converted is not None
    if has_new_pixels:
        changes.append("deep pixels would share one scale, with all their pages and bands")
    return changes


def _flags(way: Alternative) -> str:
    return shlex.join(
        word for name, value in way.choices.items() for word in (f"--{name.replace('_', '-')}", str(value))
    )
