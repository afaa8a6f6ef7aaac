"""From what a user types to a data set."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from sslcore.data.access import may_read, readable
from sslcore.data.account import Account
from sslcore.data.archives import is_archive, unpack, unpack_again, unpack_with_skipped
from sslcore.data.arrays import from_arrays, read_array_file
from sslcore.data.builtin import BUILT_IN, built_in_name
from sslcore.data.cache import digest, file_stamp
from sslcore.data.dataset import Dataset
from sslcore.data.folders import read_folder
from sslcore.data.images import SUFFIXES
from sslcore.data.listing import DICOM, list_folder
from sslcore.data.manifest import MANIFEST, load_manifest, read_manifest
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.parquet.reading import read_shards
from sslcore.data.parquet.shards import find_shards, is_parquet, survey
from sslcore.errors import UserError
from sslcore.progress import Progress, silent

OTHER_ARCHIVE = re.compile(r"\.(7z|rar|zst|lz4?|z|gz|bz2|xz|iso|dmg|cab|zipx|z\d\d|0\d\d)")


def locate(source: str | Path) -> str:
    """An absolute path, or a built-in name. A file or folder wins over a built-in set of the same name."""
    text = str(source)
    # "Copy as path" adds quotes, and pasting adds spaces.
    for spelling in (text, text.strip().strip("\"'")):
        if spelling and may_read(path := Path(spelling).expanduser()) and path.exists():
            return str(path.resolve())
    if name := built_in_name(text.strip()):
        return name
    readable(text)
    raise UserError(f"There is no file or folder {text!r}. The built-in sets are: {', '.join(BUILT_IN)}.")


def fingerprint(source: str) -> str:
    """Changes when the data does, and is much quicker than reading it."""
    if source in BUILT_IN:
        return source
    if (path := Path(source)).suffix == MANIFEST and path.is_file():
        files = map(Path, load_manifest(path).files)
        return digest(file_stamp(path), [file_stamp(file) for file in files if may_read(file) and file.exists()])
    if not path.is_dir():
        return file_stamp(path)
    return digest(list_folder(path).stamps, *(file_stamp(file) for file in survey(path).files if file.exists()))


def read(
    source: str, cache: Path, progress: Progress = silent, seconds: float = math.inf, options: ReadOptions = INFERRED
) -> Dataset:
    """Read what `locate` returned. Nothing is written outside `cache`. A folder is read for about `seconds`."""
    if source in BUILT_IN:
        progress("Loading the data", 0, 1)
        return from_arrays(BUILT_IN[source].load(cache / "downloads"))
    path = readable(source)
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path} is no longer there.")
    if path.is_dir():
        return _read_tree(path, cache, progress, options, seconds)
    if is_archive(path):
        return _read_archive(path, cache, progress, options)
    if is_parquet(path) and (shards := find_shards(path)):
        return read_shards(path, shards, cache, progress, options)
    if suffix in (".npz", ".npy"):
        return read_array_file(path, options)
    if suffix == MANIFEST:
        return read_manifest(path, cache, progress, options)
    is_unnamed = not suffix or (suffix[1:].isdigit() and not OTHER_ARCHIVE.fullmatch(suffix))  # as scanners write DICOM
    if suffix in SUFFIXES or suffix in DICOM or is_unnamed:
        return read_folder(path.parent, cache, only=[path.name], options=options)
    raise UserError(f"Cannot read {path.name}. {_way_out(suffix)}")


def _read_tree(
    root: Path,
    cache: Path,
    progress: Progress,
    options: ReadOptions,
    seconds: float = math.inf,
    archive: Path | None = None,
) -> Dataset:
    """A folder of image files or of Parquet files, whichever hold more images."""
    shards = None if options.literal else find_shards(root)
    if shards and shards.outnumber_pictures:
        return read_shards(root, shards, cache, progress, options, archive)
    data = read_folder(root, cache, progress, seconds=seconds, options=options)
    if not shards:
        return data
    example = shards.having(shards.image_columns[0])[0].name
    notice = f"Left out: the images inside Parquet files, such as {example}. Open those by themselves."
    return replace(data, account=data.account + Account(notices=[notice]))


def _read_archive(archive: Path, cache: Path, progress: Progress, options: ReadOptions) -> Dataset:
    restore = partial(unpack_again, {archive: file_stamp(archive)}, partial(unpack, archive, cache))
    root, skipped = unpack_with_skipped(archive, cache, progress)
    try:
        data = _read_tree(root, cache, progress, options, archive=archive)
    except UserError as error:
        detail = f" {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        raise UserError(str(error).replace(str(root), str(archive)) + detail) from error  # nobody opened the cache
    return replace(data, skipped=sorted(skipped) + data.skipped, unpack_again=data.unpack_again or restore)


def _way_out(suffix: str) -> str:
    if OTHER_ARCHIVE.fullmatch(suffix):
        return "Unpack it and open the folder, or pack it as a .zip or a .tar.gz."
    if suffix == ".arrow":
        return "Save the data set with to_parquet, and open that file."
    if suffix in (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".xml", ".txt"):
        return "If it holds labels, open the folder of images, and give it as the label file."
    return "Give a folder of images, or a .zip, .tar, .tar.gz, .parquet, .npz or .npy file."
