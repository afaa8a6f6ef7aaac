"""Making sense of a table: what each column is for, and what each row then says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from sslcore.data.account import Account
from sslcore.data.formats.cells import Meanings, read_cells, several_labels
from sslcore.data.formats.class_lists import name_classes
from sslcore.data.formats.entries import HUMAN, MODEL, Entry, Finding, ParsedFile, Problem
from sslcore.data.formats.grid import Column, Table
from sslcore.data.formats.headings import (
    GUESS,
    GUESS_WORDS,
    MOST_COLUMNS_LISTED,
    NEVER_LABELS,
    REMARK_WORDS,
    key_of,
    mentions,
    position_of,
    unclear,
    unused,
)
from sslcore.data.formats.label_column import (
    FEW_ROWS,
    MANY_ROWS,
    ONE_HOT,
    OneHot,
    choose_label_column,
    find_one_hot,
    is_headed_as_label,
    possible_labels,
)
from sslcore.data.formats.names import ImageNames
from sslcore.data.formats.path_column import Folders, choose_path_column, find_folders, joined
from sslcore.data.formats.split_column import Split, find_split
from sslcore.data.options import ReadOptions
from sslcore.errors import UserError
from sslcore.wording import counted, listed

MODEL_SOURCES = {MODEL, "auto", *GUESS}
HUMAN_SOURCES = {HUMAN, "manual", "file", "person", "user", "annotator", "expert"}
GROUP_WORDS = {"patient", "subject", "slide", "video", "lesion", "case", "study", "sequence", "plot", "site"}


@dataclass(frozen=True)
class Roles:
    path: Column
    folders: Folders
    label: Column | None
    split: Split
    group: Column | None
    source: Column | None
    guess: Column | None
    possible_labels: list[Column]


def read_table(table: Table, file: Path, images: ImageNames, options: ReadOptions) -> ParsedFile:
    roles = _assign_roles(table, images, options)
    meanings, naming = Meanings({}, {}, []), Account()
    if roles.label:
        is_verbatim = _is_export(table, roles)
        meanings = read_cells(roles.label, is_verbatim, has_groups=roles.group is not None)
        if not is_verbatim and not isinstance(roles.label, OneHot):
            names, naming = name_classes({label for each in meanings.labels.values() for label in each}, file)
            for cell, labels in meanings.labels.items():
                meanings.labels[cell] = tuple(names.get(label, label) for label in labels)
    account = _account(roles) + naming + Account(notices=[*meanings.notices, *roles.split.notices])
    return ParsedFile(list(_findings(table, roles, meanings)), account, [each.name for each in roles.possible_labels])


def _assign_roles(table: Table, images: ImageNames, options: ReadOptions) -> Roles:
    names = [column.name for column in table.columns]
    wanted = options.label_column
    wants_one_hot = wanted is not None and key_of(wanted) == key_of(ONE_HOT)
    label = table.columns[position_of(wanted, names)] if wanted is not None and not wants_one_hot else None
    if options.path_column is None:
        path = choose_path_column(table, images, label)
    else:
        path = table.columns[position_of(options.path_column, names)]
    if path is label:
        raise UserError(f"{path.title} cannot both name the images and hold their labels")

    free = [column for column in table.columns if column not in (path, label)]
    split = find_split(free)
    free = [column for column in free if column not in split.columns]
    folders = find_folders(path, [*free, label] if label else free, images)
    group, source = (_only(free, key) for key in ("group", "source"))
    if source and (MODEL_SOURCES | HUMAN_SOURCES).isdisjoint(map(key_of, source.values)):
        source = None  # where the picture came from, not who labelled it
    guesses = [column for column in free if column.key in GUESS or mentions(column.heading, GUESS_WORDS)]
    guess = next((column for column in guesses if not mentions(column.heading, REMARK_WORDS)), None)

    free = [column for column in table.columns if column not in (path, group, source, *guesses, *split.columns)]
    one_hot = find_one_hot(free)
    possible = possible_labels([one_hot, *free] if one_hot else free)
    if wants_one_hot:
        label = one_hot or table.columns[position_of(ONE_HOT, names)]
    elif label is None:
        unclaimed = [column for column in possible if column not in folders.columns]
        label = choose_label_column(
            possible if _folder_is_class(folders, unclaimed) else unclaimed, table.has_header, guess is not None
        )
    if not (label or group or guess or split.columns or _is_from_label_studio(table)):
        if possible:
            raise unclear("no column is headed as a label", "label_column", [column.name for column in possible])
        raise UserError(
            f"none of its columns ({listed(names, MOST_COLUMNS_LISTED)}) holds the labels. "
            "Add one called 'label', or choose one with --label-column"
        )
    possible = possible if label is None or label in possible else [label, *possible]
    return Roles(path, folders, label, split, group, source, guess, possible)


def _folder_is_class(folders: Folders, others: Sequence[Column]) -> bool:
    """In class folders, the label column also tells images of one name apart."""
    is_headed_so = any(is_headed_as_label(column) for column in folders.columns)
    return is_headed_so or all(column.key in NEVER_LABELS for column in others)


def _only(columns: Sequence[Column], key: str) -> Column | None:
    found = [column for column in columns if column.key == key]
    if len(found) > 1:
        raise UserError(f"several columns could hold the {key}. Call just one {key!r}")
    return found[0] if found else None


def _is_from_label_studio(table: Table) -> bool:
    return any(column.key == "annotationid" for column in table.columns)


def _is_export(table: Table, roles: Roles) -> bool:
    """Whether sslcore or Label Studio wrote the labels, so that each is exactly the name of a class."""
    if roles.source is None or roles.label is None or roles.path.key not in ("path", "sourcepath"):
        return _is_from_label_studio(table)
    marked = zip(roles.label.cells, roles.source.cells, strict=True)
    return roles.label.key == "label" and all(source in (HUMAN, MODEL) for label, source in marked if label)


def _model_marks(source: Column | None) -> set[str]:
    """Among sources such as "flickr", "auto" is just another."""
    keys = {cell: key_of(cell) for cell in set(source.cells)} if source else {}
    others = set(keys.values()) - MODEL_SOURCES - {""}
    marks = MODEL_SOURCES - {"auto"} if others and others.isdisjoint(HUMAN_SOURCES) else MODEL_SOURCES
    return {cell for cell, key in keys.items() if key in marks}


def _findings(table: Table, roles: Roles, meanings: Meanings) -> Iterator[Finding]:
    blank = [""] * len(table.places)
    names = roles.path.cells
    if roles.folders.parent:
        names = list(map(joined, roles.folders.parent.cells, names))
    ancestors = (
        zip(*(each.cells for each in roles.folders.ancestors), strict=True) if roles.folders.ancestors else repeat(())
    )
    others = (column.cells if column else blank for column in (roles.label, roles.source, roles.guess, roles.group))
    model_marks = _model_marks(roles.source)
    is_label_last = roles.label is table.columns[-1]
    rows = zip(table.places, names, ancestors, roles.split.parts or blank, *others, strict=False)
    for at, (where, name, folders, part, cell, source, guess, group) in enumerate(rows):
        cell, guess, is_guess = cell.strip(), guess.strip(), source in model_marks
        labels = meanings.labels.get(cell, ())
        label = labels[0] if len(labels) == 1 else ""
        if at in table.overflowing and (is_label_last or table.overflowing[at] > table.width):
            yield Problem(where, "has more cells than the header; is a comma not in quotes?")
        elif not name.strip():
            is_units = at == 0 and roles.label is not None and roles.label.values[cell] <= 1
            if (cell or guess or group.strip() or part) and not is_units:
                yield Problem(where, "names no image")
        elif is_guess and label and guess and guess not in (label, cell):
            advice = "if that label is yours, set the source to human"
            yield Problem(where, f"{name} was changed to {label!r} but is marked as a guess; {advice}")
        else:
            if len(labels) > 1 or cell in meanings.faults:
                yield Problem(where, f"{name} {meanings.faults.get(cell) or several_labels(labels)}")
                if not (group or part):
                    continue
            yield Entry(where, (name,), label or guess, is_guess or not label, group, part, folders)


def _account(roles: Roles) -> Account:
    naming = " and ".join(column.title for column in [*roles.folders.columns, roles.path])
    uses = [f"Images are named by {naming}"]
    for what, columns in (("classes", [roles.label]), ("the split", roles.split.columns), ("groups", [roles.group])):
        if titles := [column.title for column in columns if column]:
            uses.append(f"{what} by {' and '.join(titles)}")
    members = roles.label.members if isinstance(roles.label, OneHot) else ()
    taken = {roles.label, *members, *roles.folders.columns}
    spare = [column for column in roles.possible_labels if column not in taken and _might_matter(column)]
    notices = unused([column.name for column in spare])
    if not roles.group and (shared := [each for each in spare if mentions(each.heading, GROUP_WORDS)]):
        notices.append(
            f"To keep images with the same “{shared[0].name}” on one side of a split, call that column group."
        )
    if (label := roles.label) and label.heading and not is_headed_as_label(label) and _is_many_numbers(label):
        notices.append(f"{len(label.values):,} different numbers became classes. Check that they are not measurements.")
    if isinstance(roles.label, OneHot) and (unmarked := roles.label.marks.count(0)):
        notices.append(f"No one-hot column is marked in {counted(unmarked, 'row')}, which gives no label.")
    return Account([", ".join(uses) + "."], notices)


def _might_matter(column: Column) -> bool:
    is_constant = len(column.values) < 2 and column.values.total() in (0, len(column.cells))
    is_unique = column.is_distinct and len(column.values) > FEW_ROWS
    return not (is_constant or is_unique or column.key in NEVER_LABELS)


def _is_many_numbers(column: Column) -> bool:
    return column.is_numeric and len(column.values) > MANY_ROWS
