"""From what a user types to a data set."""

import math
from pathlib import Path

from sslcore.data.access import may_read, readable
from sslcore.data.archives import read_zip
from sslcore.data.arrays import from_arrays, read_array_file
from sslcore.data.builtin import BUILT_IN, built_in_name
from sslcore.data.cache import digest, file_stamp
from sslcore.data.dataset import Dataset
from sslcore.data.folders import read_folder
from sslcore.data.images import SUFFIXES
from sslcore.data.listing import list_folder
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.errors import UserError
from sslcore.progress import Progress, silent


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
    return digest(list_folder(Path(source)).stamps) if Path(source).is_dir() else file_stamp(Path(source))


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
        return read_folder(path, cache, progress, seconds=seconds, options=options)
    if suffix == ".zip":
        return read_zip(path, cache, progress)
    if suffix in (".npz", ".npy"):
        return read_array_file(path, options)
    if suffix in SUFFIXES:
        return read_folder(path.parent, cache, only=[path.name], options=options)
    raise UserError(f"Cannot read {path.name}. Give a folder of images, a .zip, an .npz or an .npy file.")
