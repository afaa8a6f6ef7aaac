"""The files below a folder, sorted by kind without decoding any."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sslcore.data.access import may_read
from sslcore.data.cache import stamp_of
from sslcore.data.dataset import Skipped
from sslcore.data.images import SUFFIXES
from sslcore.data.rasters import HEADER_BYTES, is_dicom, is_tiff
from sslcore.data.vocabulary import is_hidden
from sslcore.errors import UserError

MOST_FILES, MOST_NESTING = 2_000_000, 64
DICOM = {".dcm", ".dicom", ".ima"}
VIDEO = "a video; save its frames as images to use them"
UNSUPPORTED = {
    suffix: reason
    for suffixes, reason in (
        (
            ".arw .cr2 .cr3 .dng .exr .jp2 .jxl .nef .orf .psd .raf .rw2 .svg",
            "{} files are not supported; convert it to JPEG or PNG",
        ),
        (
            ".czi .fits .lif .mha .mhd .mrc .nd2 .ndpi .nii .nii.gz .nrrd .svs",
            "{} files are not supported; save its slices or tiles as TIFF or PNG",
        ),
        (".3gp .avi .flv .m4v .mkv .mov .mp4 .mpeg .mpg .mts .webm .wmv", VIDEO),
    )
    for suffix in suffixes.split()
}


class Listing(NamedTuple):
    stamps: dict[str, str]  # of each image, by its path, in order
    skipped: list[Skipped]  # the files that cannot be used whatever they hold
    others: list[str]  # the files that are no kind of picture


def list_folder(root: Path, literal: bool = False) -> Listing:
    """The `literal` reading knows an image only by its ending."""
    stamps: dict[str, str] = {}
    skipped: list[Skipped] = []
    others: list[str] = []
    for count, (path, entry) in enumerate(_walk(root, "", frozenset(), skipped)):
        if count >= MOST_FILES:
            raise UserError(f"{root} holds more than {MOST_FILES:,} files. Choose a folder inside it.")
        suffix, printable = suffix_of(entry.name), path.encode(errors="replace").decode()
        if suffix in UNSUPPORTED:
            skipped.append(Skipped(printable, UNSUPPORTED[suffix].format(suffix)))
        elif suffix in DICOM and literal:
            skipped.append(Skipped(printable, "the literal reading does not take DICOM"))
        elif suffix not in SUFFIXES and suffix not in DICOM and (literal or not _is_unnamed_image(entry, suffix)):
            others.append(printable)
        elif printable != path:
            skipped.append(Skipped(printable, "its name is not valid UTF-8; rename it"))
        elif not entry.is_file():
            skipped.append(Skipped(path, "a broken link, or not a plain file"))
        else:
            stamps[path] = stamp_of(entry.path, os.stat(entry.path))  # noqa: PTH116 (on Windows, an entry lacks its inode)
    return Listing(dict(sorted(stamps.items())), skipped, sorted(others))


def suffix_of(name: str) -> str:
    """In lower case. That of a gzipped file has two parts."""
    stem, dot, ending = name.lower().rpartition(".")
    return (suffix_of(stem) if ending == "gz" else "") + dot + ending if dot else ""


def _is_unnamed_image(entry: os.DirEntry[str], suffix: str) -> bool:
    """Scanners write DICOM with no ending or a dotted number, and downloads lose their endings."""
    if (not suffix or suffix[1:].isdigit()) and entry.name != "DICOMDIR":
        with suppress(OSError):
            if entry.is_file():
                with Path(entry).open("rb") as stream:
                    start = stream.read(HEADER_BYTES)
                return is_dicom(start) or is_tiff(start) or start.startswith((b"\xff\xd8\xff", b"\x89PNG"))
    return False


def _walk(
    folder: Path, prefix: str, ancestors: frozenset[Path], skipped: list[Skipped]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    real = folder.resolve()
    if real in ancestors:  # a symbolic link back up the tree
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
    except OSError as error:
        skipped.append(Skipped(prefix or ".", str(error.strerror)))
        return
    if len(ancestors) > MOST_NESTING:
        raise UserError(f"The folders are nested more than {MOST_NESTING} deep, at {prefix[:80]}...")
    for entry in entries:
        if entry.is_symlink() and not may_read(Path(entry)):
            skipped.append(Skipped(prefix + entry.name, "a link that leads out of the data root"))
        elif entry.is_dir():
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", ancestors | {real}, skipped)
        else:
            yield prefix + entry.name, entry
