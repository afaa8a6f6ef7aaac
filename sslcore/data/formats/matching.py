"""From a label file to people's labels for the rows of a data set. What is unclear is reported."""

import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sslcore.data.account import Account
from sslcore.data.dataset import Dataset
from sslcore.data.formats.cells import SEVERAL_LABELS
from sslcore.data.formats.entries import Finding, Problem
from sslcore.data.formats.names import ImageNames
from sslcore.data.formats.placing import NO_IMAGE, place
from sslcore.data.formats.readers import read_file
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.errors import UserError
from sslcore.wording import counted, listed

MOST_BYTES = 2**30
FEWEST_TO_JUDGE = 5
MAY_MEAN_NONE = {"na", "n/a", "nan", "null", "none", "<na>", "?", "-", "tbd", "todo"}


@dataclass(frozen=True)
class FileLabels:
    labels: dict[int, str]  # row of the data -> class; people's labels only
    groups: dict[int, str]  # row -> value of the `group` column, with or without a label
    problems: list[Problem]
    guesses_ignored: int
    parts: dict[int, str] = field(default_factory=dict)  # row -> "train", "val" or "test", with or without a label
    account: Account = field(default_factory=Account, compare=False)
    label_columns: list[str] = field(default_factory=list, compare=False)  # each is valid as `label_column`


def read_labels(file: Path, data: Dataset, options: ReadOptions = INFERRED) -> FileLabels:
    """Read a label file, or one of our exports as a file, folder or zip."""
    images = ImageNames(data)
    try:
        if _largest_table(file) > MOST_BYTES:
            raise UserError(f"it is larger than {MOST_BYTES // 2**20:,} MB")
        reading = read_file(file, images, options)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}.") from error
    except RecursionError:
        raise UserError(f"Cannot read {file.name}: it is nested too deeply.") from None
    except UserError as error:
        error.args = (f"Cannot read {file.name}: {str(error).rstrip('.')}.",)  # keeps its type and its fields
        raise

    placed, problems, placing = place(reading.findings, images, data, file)
    given = ((row, entry.where, entry.label) for row, entry in placed if not entry.is_guess)
    labels, label_conflicts = _agreed(given, "labels", data)
    groups, group_conflicts = _agreed([(row, e.where, e.group) for row, e in placed if e.group], "groups", data)
    parts, part_conflicts = _agreed([(row, e.where, e.part) for row, e in placed if e.part], "splits", data)
    guesses = sum(entry.is_guess and bool(entry.label) for _, entry in placed)
    problems += label_conflicts + group_conflicts + part_conflicts

    notices = []
    if several := sum(SEVERAL_LABELS in problem.reason for problem in problems):
        notices.append(f"Several labels were given in {counted(several, 'row')}, left out as an image has one class.")
    notices += _oddities(labels) if labels else [_why_no_labels(reading.findings, problems, guesses, data)]
    account = reading.account + placing + Account(notices=notices)
    return FileLabels(labels, groups, problems, guesses, parts, account, list(reading.label_columns))


def _agreed(
    statements: Iterable[tuple[int, str, str]], what: str, data: Dataset
) -> tuple[dict[int, str], list[Problem]]:
    """From (row, where, value), each row's value if all its statements agree."""
    agreed: dict[int, str] = {}
    first_places: dict[int, str] = {}
    disputed: dict[int, dict[str, str]] = {}  # where each value first stands
    for row, where, text in statements:
        if value := unicodedata.normalize("NFC", text).replace("\0", "").strip():  # fixed-width exports pad with NUL
            first_place = first_places.setdefault(row, where)
            if (first := agreed.setdefault(row, value)) != value:
                disputed.setdefault(row, {first: first_place}).setdefault(value, where)
    conflicts = []
    for row, places in disputed.items():
        del agreed[row]
        reason = f"{data.paths[row]} has conflicting {what}: {listed(places)}"
        conflicts.append(Problem(listed(dict.fromkeys(places.values())), reason))
    return agreed, conflicts


def _oddities(labels: dict[int, str]) -> list[str]:
    counts = Counter(labels.values())
    notices = []
    if len(counts) == 1 and len(labels) > 1:
        notices.append(f"Every label is “{next(iter(counts))}”, so the file gives only one class.")
    if len(labels) >= FEWEST_TO_JUDGE and len(counts) > 0.8 * len(labels):
        notices.append(f"{len(labels):,} labels make {len(counts):,} classes. Check that they are not ids or captions.")
    if blanks := [name for name in counts if name.casefold() in MAY_MEAN_NONE]:
        notices.append(f"“{blanks[0]}” was read as a class. If it means no label, leave those cells empty.")
    spellings: dict[str, str] = {}
    for name in counts:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".").split())
        if (first := spellings.setdefault(plain, name)).casefold() != name.casefold():
            return [*notices, f"“{first}” and “{name}” were read as different classes. Check their spelling."]
    return notices


def _why_no_labels(findings: list[Finding], problems: list[Problem], guesses: int, data: Dataset) -> str:
    if problems:
        where, reason = problems[0]
        example = f" The images are called like {data.paths[0]}." if reason.endswith(NO_IMAGE) else ""
        return (
            f"No labels were read. The first of {counted(len(problems), 'problem')} is at {where}: {reason}.{example}"
        )
    if guesses:
        return "No labels were read: the file holds only a model's guesses. Mark a confirmed one with the source human."
    return f"No labels were read: {'none of the images that it lists has one' if findings else 'it labels no image'}."


def _largest_table(file: Path) -> int:
    """Workbooks and exports are zips, whose size says little of what they hold."""
    try:
        with zipfile.ZipFile(file) as archive:
            return max((member.file_size for member in archive.infolist()), default=0)
    except (zipfile.BadZipFile, IsADirectoryError):
        return file.stat().st_size if file.is_file() else 0
