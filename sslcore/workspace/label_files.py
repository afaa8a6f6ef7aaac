"""Label files as a project reads them: with the columns that were chosen before, and inside the data itself."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from sslcore.data.dataset import Dataset
from sslcore.data.formats.entries import MissingColumn, UnclearColumn
from sslcore.data.formats.matching import FileLabels, read_labels
from sslcore.data.options import COLUMN_OPTIONS, ReadOptions
from sslcore.data.vocabulary import words_of
from sslcore.errors import UserError
from sslcore.workspace.choices import Choices

MOST_BYTES_UNASKED = 50 * 2**20
NOT_LABELS = {"submission", "submissions", "predictions", "results"}


def read_with_columns(
    file: Path, data: Dataset, columns: Mapping[str, str | None], stored: Choices
) -> tuple[FileLabels, dict[str, str]]:
    """The labels, and the columns that were chosen for them: now, or earlier for a file of this name."""
    if unknown := columns.keys() - set(COLUMN_OPTIONS):
        raise UserError(f"There is no option {unknown.pop()!r}.")
    given = {option: name for option, name in columns.items() if name is not None}
    with suppress(MissingColumn):  # the file may have changed since
        chosen = stored.columns.get(file.name, {}) | given
        return read_labels(file, data, _as_options(chosen)), chosen
    return read_labels(file, data, _as_options(given)), given


def has_metadata(data: Dataset) -> bool:
    return any(PurePosixPath(table).stem == "metadata" for table in data.tables)


def read_metadata(data: Dataset, options: ReadOptions) -> FileLabels | None:
    """The labels of a Hugging Face imagefolder, where folders give none."""
    if data.root is None or options.literal or data.classes or data.unread or not has_metadata(data):
        return None
    try:
        found = read_labels(data.root, data, options)
    except UserError:  # it is then offered for import, like any other table
        if options.label_column or options.path_column:
            raise
        return None
    account = replace(
        found.account, summary=["The labels come from the folder's metadata file.", *found.account.summary]
    )
    return replace(found, account=account) if found.labels else None


@lru_cache(maxsize=8)
def tables_with_labels(data: Dataset) -> dict[str, dict[int, str]]:
    """The tables among the images that could label some of them, each with its labels."""
    found = {}
    for table in data.tables:
        if not NOT_LABELS.isdisjoint(words_of(PurePosixPath(table).name)):
            continue
        assert data.root is not None
        with suppress(UserError, OSError):
            if (file := data.root / table).stat().st_size <= MOST_BYTES_UNASKED:
                found[table] = _likeliest_labels(file, data, ReadOptions())
    return {table: labels for table, labels in found.items() if len(set(labels.values())) > 1}


def _likeliest_labels(file: Path, data: Dataset, options: ReadOptions) -> dict[int, str]:
    try:
        return read_labels(file, data, options).labels
    except UnclearColumn as unclear:
        if getattr(options, unclear.option) or not unclear.candidates:
            raise
        return _likeliest_labels(file, data, replace(options, **{unclear.option: unclear.candidates[0]}))  # type: ignore[arg-type]


def _as_options(columns: Mapping[str, str]) -> ReadOptions:
    return ReadOptions(path_column=columns.get("path_column"), label_column=columns.get("label_column"))
