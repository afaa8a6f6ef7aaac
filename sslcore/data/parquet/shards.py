"""Finding the Parquet files that hold images, and reading their cells."""

import io
import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from sslcore.data.access import may_read
from sslcore.data.dataset import Skipped
from sslcore.data.images import FORMATS, SUFFIXES
from sslcore.data.listing import DICOM
from sslcore.data.vocabulary import is_hidden
from sslcore.errors import UserError
from sslcore.wording import quoted

ENDINGS = (".parquet", ".parq", ".pq")
MOST_OTHER_ENTRIES = 1000  # a folder with more is one of image files, and is searched no further
MOST_PREVIEWS = 5  # pictures that a repository may have beside its data
ROWS_PER_BATCH = 64
LFS_POINTER = b"version https://git-lfs"
SHARD_NUMBER = re.compile(r"(?:^|[-_.])\d{4,}(?:-of-(?P<total>\d+))?(?:-[0-9a-f]{16})?\Z")


class Survey(NamedTuple):
    files: list[Path]
    pictures: int  # image files beside them
    skipped: list[Skipped]


@dataclass(frozen=True)
class Shard:
    """What the footer of a Parquet file says."""

    file: Path
    name: str  # its path below what was opened
    rows: int
    schema: Any

    def cells(self, column: str) -> Iterator[Any]:
        """One value for each row. `column` may name a field of a struct, as "image.path" does."""
        with _opened(self.file) as table:
            for batch in table.iter_batches(ROWS_PER_BATCH, columns=[column], use_threads=False):
                yield from batch.column(0).to_pylist() if batch.num_columns else [None] * batch.num_rows

    def class_names(self, column: str) -> list[str] | None:
        """Those of a ClassLabel, or of a list of them."""
        with suppress(KeyError, IndexError, TypeError, ValueError, AttributeError):
            feature = json.loads(self.schema.metadata[b"huggingface"])["info"]["features"][column]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            return list(map(str, feature["names"]))
        return None


class Shards(NamedTuple):
    """The Parquet files of one data set."""

    members: list[Shard]
    image_columns: list[str]
    pictures: int
    skipped: list[Skipped]

    @property
    def outnumber_pictures(self) -> bool:
        return sum(shard.rows for shard in self.having(self.image_columns[0])) > self.pictures

    def having(self, column: str) -> list[Shard]:
        return [shard for shard in self.members if column in shard.schema.names]


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in ENDINGS


def survey(source: Path) -> Survey:
    """The Parquet files at or below `source`, from a look so short that a folder of images does not feel it."""
    if not source.is_dir():
        return Survey([source] if is_parquet(source) else [], 0, [])
    files, skipped, pictures, others = [], [], 0, 0
    waiting, seen = deque([source]), {source.resolve()}
    while waiting:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                path = Path(entry)
                if is_hidden(entry.name):
                    continue
                is_allowed = not entry.is_symlink() or may_read(path)
                if is_allowed and is_parquet(path) and not entry.is_dir() and path.stem != "metadata":
                    files.append(path)
                elif (others := others + 1) > MOST_OTHER_ENTRIES:
                    return Survey([], pictures, [])
                elif not is_allowed:
                    name = path.relative_to(source).as_posix()
                    skipped.append(Skipped(name, "a link that leads out of the data root"))
                elif not entry.is_dir():
                    pictures += _may_be_picture(path)
                elif (real := path.resolve()) not in seen:
                    seen.add(real)
                    waiting.append(path)
    return Survey(sorted(files), pictures, skipped)


def _may_be_picture(file: Path) -> bool:
    """DICOM files often have a number for a name, and no ending."""
    suffix = file.suffix.lower()
    return suffix in SUFFIXES or suffix in DICOM or file.name[-1].isdigit()


def find_shards(source: Path) -> Shards | None:
    """None if no Parquet file here holds images, and there are image files to read instead."""
    files, pictures, skipped = survey(source)
    if not files:
        return None
    root = source if source.is_dir() else source.parent
    try:
        shards = [_shard(file, root) for file in files]
        columns = _image_columns(shards)
    except UserError:
        if pictures > MOST_PREVIEWS:
            return None
        raise
    if columns:
        return Shards(shards, columns, pictures, skipped)
    has_only_previews = pictures <= MOST_PREVIEWS and any(SHARD_NUMBER.search(file.stem) for file in files)
    if has_only_previews or not pictures:
        raise UserError(
            f"The Parquet file {shards[0].name} holds no images. Its columns are {quoted(shards[0].schema.names, 8)}. "
            "If it only names images, open their folder, and import it as a label file. "
            "If it holds embeddings, save them as an .npz."
        )
    return None


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    if not file.is_file():
        raise UserError(f"{file.name} is a broken link, or not a plain file. Download it again.")
    with file.open("rb") as stream:
        if stream.read(len(LFS_POINTER)) == LFS_POINTER:
            raise UserError(f"{file.name} is a Git LFS pointer, not the Parquet file. Run “git lfs pull” to fetch it.")
        try:
            # Without a buffer of its own, pyarrow reads a whole row group at once, which can be gigabytes.
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise UserError(f"The Parquet file {file.name} is damaged or cut off. Download it again.") from error


def _shard(file: Path, root: Path) -> Shard:
    with _opened(file) as table:
        return Shard(file, file.relative_to(root).as_posix(), table.metadata.num_rows, table.schema_arrow)


def column_named(typed: str, columns: list[str], content: str) -> str:
    matches = [column for column in columns if column.casefold() == typed.casefold()]
    if not matches:
        offer = f"Choose from {quoted(columns, 20)}." if columns else "It has none at all."
        raise UserError(f"The Parquet data has no column of {content} named “{typed}”. {offer}")
    return typed if typed in matches else matches[0]


def _image_columns(shards: list[Shard]) -> list[str]:
    """Found by content, since sound, video and embeddings are stored in the same way."""
    import pyarrow.types as types

    def is_bytes(kind: Any) -> bool:
        if types.is_struct(kind):
            return any(field.name == "bytes" and is_bytes(field.type) for field in kind)
        return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)

    columns: list[str] = []
    for shard in shards:
        for field in shard.schema:
            if field.name not in columns and is_bytes(field.type):
                contents = filter(None, map(content_of, shard.cells(field.name)))
                if any(map(ending_of, islice(contents, ROWS_PER_BATCH))):
                    columns.append(field.name)
    return columns


def content_of(cell: Any) -> bytes | None:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def ending_of(content: bytes) -> str | None:
    with suppress(Exception), Image.open(io.BytesIO(content), formats=FORMATS) as image:  # each codec has its errors
        return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    return None
