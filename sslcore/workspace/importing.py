"""What a label file would do to a project, worked out before anything is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sslcore.data.dataset import Dataset
from sslcore.data.formats.matching import FileLabels
from sslcore.data.names import ClassNames
from sslcore.wording import counted, quoted
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.history import Event

UNBIASED_SHARE = 0.5  # a first import that covers this much of the data cannot be a biased pick of it


@dataclass(frozen=True)
class LabelImport:
    file: FileLabels
    added: dict[int, str]  # by row
    replaced: dict[int, tuple[str | None, str]]  # the old class, None if the image was left out, and the new one
    kept: dict[int, str]  # those that the file agrees with
    came_with_data: bool  # and so may be held out for scoring
    folder_classes: bool | None  # a choice to store with it
    parts: dict[int, str]  # the rows that it moves to another split
    emptied: list[str]  # the classes of an earlier import that this one replaces whole
    file_name: str = ""
    columns: Sequence[Event] = ()  # the choice of its columns, to store with it

    @property
    def does_anything(self) -> bool:
        return bool(self.changed or self.file.groups or self.parts)

    @property
    def changed(self) -> int:
        return len(self.added) + len(self.replaced)

    @property
    def labels(self) -> dict[int, str]:
        """Those to store, in the file's order."""
        changed = self.added | {row: new for row, (_, new) in self.replaced.items()}
        changed |= self.kept if self.came_with_data else {}
        return {row: changed[row] for row in self.file.labels if row in changed}

    def without_replacing(self) -> Self:
        return replace(self, replaced={}, emptied=[])

    def describe(self) -> str:
        sentences = [
            f"{counted(len(self.added), 'label')} new, {len(self.replaced):,} changed, {len(self.kept):,} the same."
        ]
        if self.emptied:
            sentences.append(f"These classes are left with no image, and go: {quoted(self.emptied)}.")
        if self.parts:
            sentences.append(f"Images moved to another split: {len(self.parts):,}.")
        if self.file.problems:
            sentences.append(f"Rows ignored: {len(self.file.problems):,}.")
        if self.file.guesses_ignored:
            sentences.append(f"Guesses by a model, ignored: {self.file.guesses_ignored:,}.")
        if self.folder_classes is False:
            sentences.append("Folder names are not read as classes.")
        return " ".join(sentences)


def plan_import(
    file: FileLabels, raw: Dataset, now: Annotations, folder_classes: bool | None, came_with_data: bool | None
) -> LabelImport:
    current, spelling = now.data.label_names(), ClassNames(now.data.classes)
    labels = {row: spelling(name) for row, name in file.labels.items()}
    given = set(now.labelled_in_order)
    from_folders = [row for row, name in enumerate(current) if name is not None and row not in given]
    # A file that relabels every image in the folders, never by a folder's name, leaves their classes empty.
    if folder_classes is None and raw.root is not None and from_folders and labels.keys() >= set(from_folders):
        folder_names = {*raw.classes, *(current[row] for row in from_folders)}
        folder_classes = False if folder_names.isdisjoint(labels.values()) else None
    if folder_classes is False:
        current = [name if row in given else None for row, name in enumerate(current)]
    if came_with_data is None:
        is_first = not any(current) and len(labels) >= UNBIASED_SHARE * len(raw)
        came_with_data = is_first or bool(file.parts)
    present = now.data.parts or ["train"] * len(raw)
    parts = {row: part for row, part in file.parts.items() if part != present[row]}

    added, replaced, kept = {}, {}, {}
    for row, name in labels.items():
        if current[row] == name:
            kept[row] = name
        elif current[row] is None and not now.excluded[row]:
            added[row] = name
        else:
            replaced[row] = current[row], name
    # As when the wrong column was imported first.
    earlier = {current[row] for row in given}
    starts_afresh = given <= labels.keys() and earlier.isdisjoint([*labels.values(), *raw.classes])
    emptied = [name for name in now.data.classes if name in earlier and starts_afresh]
    return LabelImport(file, added, replaced, kept, came_with_data, folder_classes, parts, emptied)
