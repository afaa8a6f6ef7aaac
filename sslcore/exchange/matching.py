"""From a label file to people's labels for the rows of a data set. What is unclear is reported."""

import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sslcore.data.account import Account
from sslcore.data.dataset import Dataset
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.errors import UserError
from sslcore.exchange.entries import Entry, Finding, Problem
from sslcore.exchange.names import ImageNames
from sslcore.exchange.readers import read_findings

MOST_LISTED = 5
MOST_BYTES = 2**30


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
        findings = read_findings(file, images)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}.") from error
    except RecursionError:
        raise UserError(f"Cannot read {file.name}: it is nested too deeply.") from None
    except UserError as error:
        error.args = (f"Cannot read {file.name}: {str(error).rstrip('.')}.",)  # keeps its type and its fields
        raise

    placed, problems = _place(findings, images)
    given = [(row, entry.where, entry.label) for row, entry in placed if not entry.is_guess]
    labels, label_conflicts = _agreed(given, "labels", data)
    groups, group_conflicts = _agreed([(row, e.where, e.group) for row, e in placed], "groups", data)
    guesses = sum(entry.is_guess and bool(entry.label) for _, entry in placed)
    return FileLabels(labels, groups, problems + label_conflicts + group_conflicts, guesses)


def _place(findings: list[Finding], images: ImageNames) -> tuple[list[tuple[int, Entry]], list[Problem]]:
    """The row of each entry that names exactly one image, and a problem for each of the others."""
    matches = {found.names: images.find(found.names) for found in findings if isinstance(found, Entry)}
    bases = {match.base for match in matches.values() if match.base is not None}
    placed, problems = [], []
    for found in findings:
        if isinstance(found, Problem):
            problems.append(found)
            continue
        name, (rows, base) = found.names[0].strip(), matches[found.names]
        if not rows or (base and images.is_in_missing_folder(base, bases)):
            problems.append(Problem(found.where, f"{name} matches no image"))
        elif len(rows) > 1:
            listed = _listed([images.paths[row] for row in rows[: MOST_LISTED + 1]])
            problems.append(Problem(found.where, f"{name} matches {len(rows)} images: {listed}"))
        else:
            placed.append((rows[0], found))
    return placed, problems


def _agreed(
    statements: Iterable[tuple[int, str, str]], what: str, data: Dataset
) -> tuple[dict[int, str], list[Problem]]:
    """From (row, where, value), each row's value if all its statements agree."""
    values: dict[int, dict[str, str]] = defaultdict(dict)
    for row, where, text in statements:
        if value := unicodedata.normalize("NFC", text).replace("\0", "").strip():  # fixed-width exports pad with NUL
            values[row].setdefault(value, where)
    agreed, conflicts = {}, []
    for row, places in values.items():
        if len(places) == 1:
            (agreed[row],) = places
        else:
            reason = f"{data.paths[row]} has conflicting {what}: {_listed(list(places))}"
            conflicts.append(Problem(_listed(list(dict.fromkeys(places.values()))), reason))
    return agreed, conflicts


def _listed(items: list[str]) -> str:
    return ", ".join(items[:MOST_LISTED]) + (", …" if len(items) > MOST_LISTED else "")


def _largest_table(file: Path) -> int:
    """Workbooks and exports are zips, whose size says little of what they hold."""
    try:
        with zipfile.ZipFile(file) as archive:
            return max((member.file_size for member in archive.infolist()), default=0)
    except (zipfile.BadZipFile, IsADirectoryError):
        return file.stat().st_size if file.is_file() else 0
