"""Reading images that are stored inside Parquet files, as Hugging Face publishes them."""

import io
import json
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from sslcore.data.access import may_read
from sslcore.data.account import Account, Alternative
from sslcore.data.archives import NOT_IN_WINDOWS_NAME, Allowance, unpack, unpack_again, unpacked_once
from sslcore.data.cache import digest, file_stamp
from sslcore.data.dataset import Dataset, Skipped
from sslcore.data.folders import read_folder
from sslcore.data.images import FORMATS, SUFFIXES
from sslcore.data.listing import DICOM
from sslcore.data.names import tidy
from sslcore.data.options import ReadOptions
from sslcore.data.structure import Structure
from sslcore.data.vocabulary import FILLERS, NO_CLASS, is_hidden, part_named, words_of
from sslcore.errors import UserError
from sslcore.progress import Progress, silent
from sslcore.wording import counted, listed, quoted

ENDINGS = (".parquet", ".parq", ".pq")
MOST_OTHER_ENTRIES = 1000  # a folder with more is one of image files, and is searched no further
MOST_PREVIEWS = 5  # pictures that a repository may have beside its data
ROWS_PER_BATCH = 64
LONGEST_NAME = 200  # bytes
LFS_POINTER = b"version https://git-lfs"
SHARD_NUMBER = re.compile(r"(?:^|[-_.])\d{4,}(?:-of-(?P<total>\d+))?(?:-[0-9a-f]{16})?\Z")
SHARD_WORDS = FILLERS | {"part", "shard", "chunk", "batch"}
LABEL_WORDS = {"label", "labels", "class", "classes", "category", "target", "y"}
DETAIL_WORDS = {"id", "idx", "index", "width", "height", "size", "path", "file", "filename", "url", "split"}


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


class Labels(NamedTuple):
    names: list[str | None]
    notices: list[str]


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
            "If it only names images, open their folder, and import it as a label file in CSV. "
            "If it holds embeddings, save them as an .npz."
        )
    return None


def read_shards(
    source: Path, found: Shards, cache: Path, progress: Progress, options: ReadOptions, archive: Path | None = None
) -> Dataset:
    """`archive` is what the folder `source` was unpacked from."""
    column, about_images = _choose_images(found, options.path_column)
    shards = found.having(column)
    _require_one_configuration(archive or source, shards)
    cache.mkdir(parents=True, exist_ok=True)
    Allowance((archive or source).name, cache).spend(files=sum(shard.rows for shard in shards))  # before any is read
    parts, about_splits = _parts(shards)
    labels, alternatives, about_classes = _choose_labels(shards, options.label_column)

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
    return replace(data, skipped=data.skipped + found.skipped + skipped, unpack_again=restore)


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


def _column_named(typed: str, columns: list[str], content: str) -> str:
    matches = [column for column in columns if column.casefold() == typed.casefold()]
    if not matches:
        offer = f"Choose from {quoted(columns, 20)}." if columns else "It has none at all."
        raise UserError(f"The Parquet data has no column of {content} named “{typed}”. {offer}")
    return typed if typed in matches else matches[0]


# Images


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
                contents = filter(None, map(_content, shard.cells(field.name)))
                if any(map(_ending, islice(contents, ROWS_PER_BATCH))):
                    columns.append(field.name)
    return columns


def _content(cell: Any) -> bytes | None:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else None


def _ending(content: bytes) -> str | None:
    with suppress(Exception), Image.open(io.BytesIO(content), formats=FORMATS) as image:  # each codec has its errors
        return ".jpg" if image.format in ("JPEG", "MPO") else f".{image.format}".lower()
    return None


def _choose_images(found: Shards, chosen: str | None) -> tuple[str, Account]:
    columns, notices = found.image_columns, []
    if chosen:
        column = _column_named(chosen, columns, "images")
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
            if content := _content(cell):
                allowance.spend(len(content), files=0)
                path = f"{folder}/{name or f'row-{row:06}' + (_ending(content) or '.png')}"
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


# Splits


def _part_in(name: str) -> str | None:
    """Also of "mnist-train" and "test_hard"."""
    parts = set(filter(None, map(part_named, words_of(name))))
    return part_named(name) or (parts.pop() if len(parts) == 1 else None)


def _configuration_and_split(shard: Shard) -> tuple[str, str]:
    """("small", "train") of both small/train-00000-of-00002.parquet and small/train/0000.parquet."""
    *folders, _ = shard.name.split("/")
    split, parent = SHARD_NUMBER.sub("", shard.file.stem), shard.file.parent.name
    is_nameless = all(word in SHARD_WORDS or word.isdigit() for word in words_of(split))
    if is_nameless and (folders or _part_in(parent)):
        return "/".join(folders[:-1]), parent
    if folders and (part := part_named(parent)) and _part_in(split) in (None, part):
        return "/".join(folders[:-1]), parent
    return "/".join(folders), split


def _require_one_configuration(source: Path, shards: list[Shard]) -> None:
    folders = sorted({_configuration_and_split(shard)[0] or "." for shard in shards})
    if len(folders) > 1:
        way_out = "Open" if source.is_dir() else "Unpack it, and open"
        raise UserError(
            f"{source.name} holds several configurations of a Parquet data set, in {quoted(folders)}. "
            f"{way_out} one of those folders."
        )


def _parts(shards: list[Shard]) -> tuple[list[str], Account]:
    """From a column named "split" if its values are splits, or else from the names of the files."""
    splits: list[str] = []
    origin = "the file names"
    for shard in shards:
        cells = list(map(str, shard.cells("split"))) if "split" in shard.schema.names else []
        if any(map(part_named, set(cells))):
            splits += cells
            origin = "the column “split”"
        else:
            splits += [_configuration_and_split(shard)[1]] * shard.rows
    part_of = {split: _part_in(split) or "train" for split in dict.fromkeys(splits)}
    # A test file that is opened by itself is there to be learned from.
    trains = next((part for part in ("train", "val") if part in part_of.values()), "test")
    part_of = {split: "train" if part == trains else part for split, part in part_of.items()}

    summary, notices = [], _missing_shards(shards)
    if len(set(part_of.values())) > 1:
        summary.append(f"The splits come from {origin}: {listed([f'“{s}” is {p}' for s, p in part_of.items()])}.")
    elif trains != "train":
        summary.append(f"There is only {quoted([*part_of])}, so it is not kept apart for testing.")
    for part in ("train", "val", "test"):
        merged = [split for split in part_of if part_of[split] == part and split.casefold() not in NO_CLASS]
        if len(merged) > 1:
            notices.append(f"{quoted(merged)} are read together, as {part}. To read one by itself, open its file.")
    return [part_of[split] for split in splits], Account(summary, notices)


def _missing_shards(shards: list[Shard]) -> list[str]:
    present: Counter[tuple[str, int]] = Counter()
    for shard in shards:
        if (number := SHARD_NUMBER.search(shard.file.stem)) and number["total"]:
            present[_configuration_and_split(shard)[1], int(number["total"])] += 1
    return [
        f"Only {count:,} of the {total:,} files of “{split}” {'was' if count == 1 else 'were'} read. "
        "To read them all, open a folder that has them all."
        for (split, total), count in present.items()
        if count < total
    ]


# Classes


def _choose_labels(shards: list[Shard], chosen: str | None) -> tuple[list[str | None], list[Alternative], Account]:
    """The class of each row, what the other likely columns would give, and what to say of it."""
    usable = _label_columns(shards)
    declared = [name for name in usable if any(shard.class_names(name) for shard in shards)]
    named = [name for name in usable if LABEL_WORDS.intersection(words_of(name))]
    plainly_named = [name for name in named if name.casefold() in LABEL_WORDS]
    chosen = chosen and _column_named(chosen, usable, "labels")
    likely = dict.fromkeys([*filter(None, [chosen]), *plainly_named, *declared, *named])
    candidates = {name: _labels(shards, name) for name in likely}
    for name in usable:
        if name not in likely and not DETAIL_WORDS.intersection(words_of(name)):
            labels = _labels(shards, name)
            if 1 < len(set(given := list(filter(None, labels.names)))) <= len(given) / 2:
                candidates[name] = labels
    if not candidates:
        rows = sum(shard.rows for shard in shards)
        return [None] * rows, [], Account(["No column holds labels."])

    column, doubt = next(iter(candidates)), ""
    if not chosen and len(plainly_named or likely) != 1:
        doubt = f"No column is plainly the label: it could be {quoted([*candidates])}. Choose one with --label-column."
    offered = [Alternative(f"The column “{name}”", {"label_column": name}, it.names) for name, it in candidates.items()]
    names, notices = candidates[column]
    account = Account([f"The classes come from the column “{column}”."], notices, doubt=doubt)
    return names, offered if doubt or len(offered) > 1 else [], account


def _label_columns(shards: list[Shard]) -> list[str]:
    """Those of text or numbers, and lists of them if they are called labels."""
    import pyarrow.types as types

    def is_scalar(kind: Any) -> bool:
        tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_string, types.is_large_string)
        return any(test(kind) for test in (*tests, types.is_string_view, types.is_dictionary))

    def is_usable(shard: Shard, field: Any) -> bool:
        is_called_label = shard.class_names(field.name) or LABEL_WORDS.intersection(words_of(field.name))
        return is_scalar(getattr(field.type, "value_type", field.type) if is_called_label else field.type)

    return list(dict.fromkeys(field.name for shard in shards for field in shard.schema if is_usable(shard, field)))


def _labels(shards: list[Shard], column: str) -> Labels:
    any_classes = next(filter(None, (shard.class_names(column) for shard in shards)), None)
    names: list[str | None] = []
    faults: Counter[str] = Counter()
    for shard in shards:
        classes = shard.class_names(column) or any_classes
        for cell in shard.cells(column) if column in shard.schema.names else [None] * shard.rows:
            name, fault = _label(cell, classes)
            names.append(name)
            faults[fault] += 1
    if not any_classes:  # whose names may have commas, as "tench, Tinca tinca" has
        lists = _lists_in_text(set(filter(None, names)))
        faults["several labels"] += sum(name in lists for name in names)
        names = [None if name in lists else name for name in names]
    notices = [
        f"Left unlabelled: {counted(count, 'row')} with {fault} in “{column}”."
        for fault, count in faults.items()
        if fault and count
    ]
    return Labels(names, notices)


def _label(cell: Any, classes: list[str] | None) -> tuple[str | None, str]:
    """The class that a cell names, or else what is wrong with it, if anything is."""
    if isinstance(cell, list):
        return (None, "several labels") if len(cell) > 1 else _label(next(iter(cell), None), classes)
    if cell is None or cell != cell or cell in (-1, "-1"):
        return None, ""
    if isinstance(cell, float):
        return _label(int(cell), classes) if cell.is_integer() else (None, "a fraction")
    if isinstance(cell, int) and classes:
        return (tidy(classes[cell]) or None, "") if 0 <= cell < len(classes) else (None, "a number that has no name")
    return tidy(str(cell)) or None, ""


def _lists_in_text(names: set[str]) -> set[str]:
    """Such as "cat, dog" where "cat" and "dog" are classes too, and "['cat', 'dog']"."""

    def is_list(name: str) -> bool:
        pieces = [piece.strip() for piece in re.split("[,;|]", name)]
        is_bracketed = name.startswith("[") and name.endswith("]")
        return len(pieces) > 1 and (is_bracketed or names.issuperset(pieces))

    return set(filter(is_list, names))
