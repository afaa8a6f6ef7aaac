"""Unpacking the images of Parquet files, and reading them with their classes and splits."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sslcore.data.account import Account
from sslcore.data.archives import NOT_IN_WINDOWS_NAME, Allowance, unpack, unpack_again, unpacked_once
from sslcore.data.cache import digest, file_stamp
from sslcore.data.dataset import Dataset, Skipped
from sslcore.data.folders import read_folder
from sslcore.data.images import SUFFIXES
from sslcore.data.names import tidy
from sslcore.data.options import ReadOptions
from sslcore.data.parquet.labels import choose_labels
from sslcore.data.parquet.shards import Shard, Shards, column_named, content_of, ending_of
from sslcore.data.parquet.splits import parts_of, require_one_configuration
from sslcore.data.structure import Structure
from sslcore.data.vocabulary import FILLERS, is_hidden, words_of
from sslcore.progress import Progress, silent
from sslcore.wording import counted, quoted

LONGEST_NAME = 200  # bytes


def read_shards(
    source: Path, found: Shards, cache: Path, progress: Progress, options: ReadOptions, archive: Path | None = None
) -> Dataset:
    """`archive` is what the folder `source` was unpacked from."""
    column, about_images = _choose_images(found, options.path_column)
    shards = found.having(column)
    require_one_configuration(archive or source, shards)
    cache.mkdir(parents=True, exist_ok=True)
    Allowance((archive or source).name, cache).spend(files=sum(shard.rows for shard in shards))  # before any is read
    parts, about_splits = parts_of(shards)
    labels, alternatives, about_classes = choose_labels(shards, options.label_column)

    stamps = {file: file_stamp(file) for file in ([archive] if archive else [shard.file for shard in shards])}
    stamp = digest(list(stamps.values()), [shard.name for shard in shards], column)
    extract = partial(_extract, shards, column, cache, archive)
    root, paths = unpacked_once(stamp, cache, partial(extract, progress))
    rows = {path: row for row, path in enumerate(paths) if path}

    def structure(readable: list[str]) -> Structure:
        def of_readable(values: list[Any]) -> list[Any]:
            return [values[rows[path]] for path in readable]

        offered = Account(alternatives=[each._replace(names=of_readable(each.names)) for each in alternatives])
        return Structure(of_readable(parts), of_readable(labels), about_classes + offered, about_images + about_splits)

    data = read_folder(root, cache, progress, options=options, structure=structure)
    places = ((shard.name, row) for shard in shards for row in range(shard.rows))
    lacking = [shard.name for shard in found.members if column not in shard.schema.names]
    skipped = [Skipped(name, f"it has no column “{column}”") for name in lacking]
    for (name, row), path in zip(places, paths, strict=True):
        if not path:
            skipped.append(Skipped(f"{name}, row {row}", "the image itself is not in the Parquet file"))
    restore = partial(unpack_again, stamps, partial(unpacked_once, stamp, cache, partial(extract, silent)))
    return replace(data, skipped=data.skipped + found.skipped + skipped, unpack_again=restore, has_columns=True)


def _choose_images(found: Shards, chosen: str | None) -> tuple[str, Account]:
    columns, notices = found.image_columns, []
    if chosen:
        column = column_named(chosen, columns, "images")
    else:
        column = next((name for name in columns if FILLERS.issuperset(words_of(name))), columns[0])
        if others := [name for name in columns if name != column]:
            notices.append(f"There are images in {quoted(others)} too. To read those instead, use --path-column.")
    if found.pictures:
        notices.append(f"Left out: {counted(found.pictures, 'image file')} beside the Parquet files.")
    files = counted(len(found.having(column)), "Parquet file")
    return column, Account([f"The images are the column “{column}” of {files}."], notices)


def _extract(
    shards: list[Shard], column: str, cache: Path, archive: Path | None, progress: Progress, target: Path
) -> list[str | None]:
    """Write each shard's images to a folder named after it. Returns the path of each row, if it has an image."""
    if archive:
        unpack(archive, cache)  # the cache may have been emptied since the shards were found
    allowance, total = Allowance("The Parquet data", target), sum(shard.rows for shard in shards)
    paths: list[str | None] = []
    for shard in shards:
        folder = shard.name.removesuffix(".parquet")
        allowance.spend(files=0, path=f"{folder}/")
        (target / folder).mkdir(parents=True, exist_ok=True)
        for row, (name, cell) in enumerate(zip(_file_names(shard, column), shard.cells(column), strict=True)):
            progress("Unpacking", len(paths), total)
            path = None
            if content := content_of(cell):
                allowance.spend(len(content), files=0)
                path = f"{folder}/{name or f'row-{row:06}' + (ending_of(content) or '.png')}"
                (target / path).write_bytes(content)
            paths.append(path)
    return paths


def _file_names(shard: Shard, column: str) -> list[str | None]:
    """Each row's own file name, if that is fit for a file and no other row of the shard has it."""
    cells = shard.cells(f"{column}.path")
    paths = (cell.get("path") if isinstance(cell, dict) else None for cell in cells)
    names = [re.split(r"[/\\]", path)[-1] if isinstance(path, str) else "" for path in paths]
    uses = Counter(tidy(name).casefold() for name in names)

    def is_fit(name: str) -> bool:
        is_reserved = is_hidden(name) or name.casefold().startswith("row-") or NOT_IN_WINDOWS_NAME.search(name)
        return not is_reserved and Path(name).suffix.lower() in SUFFIXES and len(name.encode()) <= LONGEST_NAME

    return [name if is_fit(name) and uses[tidy(name).casefold()] == 1 else None for name in names]
