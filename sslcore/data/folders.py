"""Reading a folder of image files."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sslcore.data.account import Account
from sslcore.data.cache import Cache, digest, file_stamp
from sslcore.data.copies import MOST_VERSIONS, THUMBNAIL_SIZE, TOLERANCE, find_copies
from sslcore.data.dataset import Dataset, Skipped, encode_labels
from sslcore.data.images import is_jpeg
from sslcore.data.listing import VIDEO, Listing, list_folder, suffix_of
from sslcore.data.masks import find_masks
from sslcore.data.options import INFERRED, ReadOptions
from sslcore.data.pixels import UNSET, PixelScale, blank_account, common_scale, scale_account
from sslcore.data.scans import Scan, scan_all
from sslcore.data.splits import roles_of_parts
from sslcore.data.structure import Structure, find_structure
from sslcore.errors import UserError
from sslcore.progress import Progress, silent
from sslcore.wording import counted, listed

TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".xml", ".parquet"}
CONTAINERS = {".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".npz", ".npy", ".h5"}
MOST_TABLES = 12  # of one kind. More are files that each go with an image
BLOCK = 256  # looks that are rescaled at once, within the processor's cache
MASK = "a segmentation mask, not a picture to classify"


def read_folder(
    root: Path,
    cache: Path,
    progress: Progress = silent,
    only: Sequence[str] | None = None,
    seconds: float = math.inf,
    options: ReadOptions = INFERRED,
    structure: Callable[[list[str]], Structure] | None = None,
) -> Dataset:
    """Every readable image below `root`, or the paths in `only`. If `seconds` are too few, a random part of them.

    `structure` gives the classes and splits of paths, for a caller that knows them.
    """
    if only:
        stamps, skipped, others = Listing({path: file_stamp(root / path) for path in only}, [], [])
    else:
        stamps, skipped, others = list_folder(root, options.literal)
    masks = set() if options.literal or structure else find_masks(root, list(stamps))
    stamps = {path: stamp for path, stamp in stamps.items() if path not in masks}
    store = Cache(cache / "scans.sqlite")
    scans, damaged = scan_all(root, stamps, store, options.literal, progress, seconds)
    unread = len(stamps) - len(scans) - len(damaged)
    if unread and any(scan.is_deep for scan in scans.values()):  # it takes them all to set their scale
        return read_folder(root, cache, progress, only, math.inf, options, structure)
    skipped = sorted([*skipped, *damaged, *(Skipped(path, MASK) for path in masks)])
    if not scans:
        detail = [f"{skipped[0].path}: {skipped[0].reason}."] if skipped else _other_files(others).notices
        raise UserError(" ".join([f"There are no readable images in {root}.", *detail]))

    paths, records, tables = list(scans), list(scans.values()), _tables(others)
    # The structure is that of the whole tree, even if only a part of it has been read.
    whole = list(stamps) if unread else paths
    found = structure(whole) if structure else find_structure(whole, options, bool(tables))
    if unread:
        found = found.of_rows([row for row, path in enumerate(whole) if path in scans])
    classes, labels = encode_labels(found.names)
    digests = [record.digest.hex() for record in records]
    scale, thumbnails, pixel_account = _on_one_scale(scans)
    # A literal scan does not look into this.
    is_converted = np.array([not is_jpeg(path) if options.literal else scans[path].is_converted for path in paths])
    height, width = np.median([(record.height, record.width) for record in records], axis=0).astype(int)
    return Dataset(
        paths=paths,
        digests=digests,
        copies=_remembered_copies(digests, thumbnails, store),
        classes=classes,
        labels=labels,
        roles=roles_of_parts(found.parts, labels),
        shape=(int(height), int(width), max(record.channels for record in records)),
        root=root,
        parts=found.parts,
        stamps=stamps,
        thumbnails=thumbnails,
        skipped=skipped,
        unread=unread,
        account=found.layout + pixel_account + _skipped_files(skipped, stamps) + _other_files(others),
        label_account=found.account,
        tables=tables,
        scale=None if options.literal else scale,
        is_converted=is_converted if is_converted.any() else None,
    )


def _on_one_scale(scans: dict[str, Scan]) -> tuple[PixelScale, np.ndarray, Account]:
    """The scale of the deep images, all the looks, and what there is to say of the pixels."""
    records = list(scans.values())
    thumbnails = np.frombuffer(b"".join(record.thumbnail for record in records), np.uint8).reshape(-1, THUMBNAIL_SIZE)
    notes = Counter(record.note for record in records if record.note)
    account = Account(notices=[f"In {counted(count, 'image')}, {note}." for note, count in notes.most_common(5)])
    deep = {path: (scan.low, scan.high) for path, scan in scans.items() if scan.is_deep}
    if not deep:
        return UNSET, thumbnails, account + blank_account(thumbnails, list(scans))
    rows, ranges = np.flatnonzero([record.is_deep for record in records]), np.array([*deep.values()], np.float32)
    scale, thumbnails = common_scale(ranges), thumbnails.copy()
    for start in range(0, len(rows), BLOCK):
        block, (lows, highs) = rows[start : start + BLOCK], ranges[start : start + BLOCK].T[..., None]
        thumbnails[block] = scale.apply(lows + thumbnails[block] * ((highs - lows) / 255))
    return scale, thumbnails, scale_account(scale, len(deep), ranges, list(deep)) + account


def _remembered_copies(digests: list[str], thumbnails: np.ndarray, store: Cache) -> np.ndarray:
    """Finding them takes most of the time of opening a large folder again."""
    key = digest("copies", TOLERANCE, MOST_VERSIONS, "".join(digests).encode(), thumbnails.tobytes())
    if not (found := store.get([key])):
        store.put(found := {key: find_copies(digests, thumbnails).astype(np.int32).tobytes()})
    return np.frombuffer(found[key], np.int32).astype(np.int64)


def _tables(others: list[str]) -> list[str]:
    kinds = Counter(map(suffix_of, others))
    tables = [path for path in others if suffix_of(path) in TABLES]
    return [path for path in tables if kinds[suffix_of(path)] <= MOST_TABLES or "/" not in path][: 2 * MOST_TABLES]


def _skipped_files(skipped: list[Skipped], images: dict[str, str]) -> Account:
    notices = []
    if masks := [each.path for each in skipped if each.reason == MASK]:
        notices.append(
            f"Segmentation masks are left out: {counted(len(masks), 'file')}, such as {masks[0]}. "
            "The literal reading keeps them."
        )
    if videos := [each.path for each in skipped if each.reason == VIDEO]:
        notices.append(f"Videos are not read: {counted(len(videos), 'file')}, such as {videos[0]}.")
    if rest := [each for each in skipped if each.reason not in (MASK, VIDEO)]:
        notices.append(f"{counted(len(rest), 'file')} could not be read, such as {rest[0].path}: {rest[0].reason}.")
    folders = {each.path.rpartition("/")[0] for each in skipped if each.reason != MASK} - {""}
    if folders:
        used = {path.rpartition("/")[0] for path in images.keys() - {each.path for each in skipped}}
        used = {"/".join(parts[:end]) for parts in (each.split("/") for each in used) for end in range(len(parts) + 1)}
        if emptied := sorted(folders - used):
            notices.append(f"Nothing in these folders could be used: {listed(emptied)}.")
    return Account(notices=notices)


def _other_files(others: list[str]) -> Account:
    kinds = Counter(suffix_of(path.rpartition("/")[2]) or "with no ending" for path in others)
    counts = [f"{count:,} {kind}" for kind, count in kinds.most_common()]
    summary = [f"Files that are not images: {listed(counts)}."] if others else []
    packed = [path for path in others if suffix_of(path) in CONTAINERS]
    notice = f"Archives and array files inside a folder are not opened: {listed(packed, 3)}. Open one by its own path."
    return Account(summary, [notice] if packed else [])
