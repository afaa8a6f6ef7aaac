"""Unpacking a zip or a tar, once and within limits, to where it can be read as a folder."""

import json
import lzma
import os
import re
import shutil
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

from sslcore.data.cache import file_stamp
from sslcore.data.dataset import Skipped
from sslcore.data.listing import MOST_FILES, MOST_NESTING
from sslcore.data.vocabulary import NO_CLASS, PARTS, is_hidden
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.progress import Progress, silent

MOST_BYTES = 100 * 2**30
MOST_HEADER_BYTES = 2**26  # tarfile holds a long name or a list of attributes in memory
UTF8_FLAG = 0x800
NOTES = ".sslcore-notes.json"  # what only the unpacking could tell
# A browser calls a second download "photos.tar (1).gz".
ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tbz2?|txz|tar([^.]*\.(gz|bz2|xz))?)\Z", re.IGNORECASE)
NOT_IN_WINDOWS_NAME = re.compile(r'[\x00-\x1f<>:"|?*]')
EXTENDED_HEADERS = (
    tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE,
)  # fmt: skip
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError)

_unpacking_again = threading.Lock()  # a page asks for many missing images at once


class Allowance:
    """Counts what is about to be unpacked, and refuses it at the first limit that it passes."""

    def __init__(self, name: str, target: Path) -> None:
        self._name = name
        self._room = min(MOST_BYTES, shutil.disk_usage(target).free)
        self._files = self._bytes = 0

    def spend(self, size: int = 0, files: int = 1, path: str = "") -> None:
        self._files += files
        self._bytes += size
        if self._files > MOST_FILES or self._bytes > self._room:
            raise UserError(f"{self._name} unpacks to more than {MOST_FILES:,} files or {self._room / 2**30:.0f} GB.")
        if path.replace("\\", "/").count("/") > MOST_NESTING:
            raise UserError(f"{self._name} has folders nested more than {MOST_NESTING} deep.")


def is_archive(file: Path) -> bool:
    return bool(ARCHIVE_ENDING.search(file.name))


def safe_parts(name: str) -> list[str]:
    """The folders and file name of a path that came from elsewhere, less whatever would climb out of a folder."""
    if os.name == "nt":
        name = NOT_IN_WINDOWS_NAME.sub("_", name)
    return [part for part in re.split(r"[/\\]", name) if part.strip(". ")]


def unpack(archive: Path, cache: Path, progress: Progress = silent) -> Path:
    """The folder that was packed."""
    return unpack_with_skipped(archive, cache, progress)[0]


def unpack_with_skipped(archive: Path, cache: Path, progress: Progress = silent) -> tuple[Path, list[Skipped]]:
    """The folder that was packed, and the links and devices in it, which are not unpacked."""
    target, left_out = unpacked_once(file_stamp(archive), cache, lambda folder: _extract(archive, folder, progress))
    entries = [entry for entry in target.iterdir() if not is_hidden(entry.name)]
    is_wrapped = len(entries) == 1 and entries[0].is_dir() and entries[0].name.casefold() not in {*PARTS, *NO_CLASS}
    root, prefix = (entries[0], f"{entries[0].name}/") if is_wrapped else (target, "")
    return root, [Skipped(path.removeprefix(prefix), reason) for path, reason in left_out]


def unpacked_once(stamp: str, cache: Path, extract: Callable[[Path], list[Any]]) -> tuple[Path, list[Any]]:
    """The folder that `extract` fills, now or earlier, and the notes that it returns, as JSON keeps them."""
    target = cache / "archives" / stamp
    if not target.exists():
        with scratch_folder(cache) as scratch:
            (content := scratch / "unpacked").mkdir()
            (content / NOTES).write_text(json.dumps(extract(content)))
            target.parent.mkdir(exist_ok=True)
            if not target.exists():  # another process may have finished first
                content.rename(target)
    return target, json.loads((target / NOTES).read_text()) if (target / NOTES).exists() else []


def unpack_again(stamps: dict[Path, str], unpack_all: Callable[[], object]) -> None:
    """Refill an emptied cache, if the files that were unpacked are as they were."""
    for file, stamp in stamps.items():
        if not file.exists() or file_stamp(file) != stamp:
            raise UserError(f"{file} changed after it was read. Open the data again.")
    with _unpacking_again:
        unpack_all()


def _extract(archive: Path, target: Path, progress: Progress) -> list[Skipped]:
    extract = _extract_zip if archive.suffix.lower() == ".zip" else _extract_tar
    try:
        return extract(archive, target, Allowance(archive.name, target), progress)
    except RuntimeError as error:  # a password, or a method of compression that Python lacks
        raise UserError(f"Cannot unpack {archive.name}: {error}. Unpack it yourself, and open the folder.") from error
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut off. Download or pack it again"
        raise UserError(f"Cannot unpack {archive.name}: {cause}.") from error


def _extract_zip(archive: Path, target: Path, allowance: Allowance, progress: Progress) -> list[Skipped]:
    with zipfile.ZipFile(archive) as source:
        members = source.infolist()
        for member in members:
            allowance.spend(member.file_size, path=member.filename)
        for done, member in enumerate(members):
            progress("Unpacking", done, len(members))
            member.filename = _member_name(member)
            source.extract(member, target)  # drops ".." and absolute prefixes, and makes no links
    return []


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    if member.flag_bits & UTF8_FLAG:
        return name
    # macOS writes UTF-8 names without saying so, and zipfile then reads them as code page 437.
    try:
        return name.encode("cp437").decode()
    except UnicodeError:
        return name


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, which would lose the rest in silence."""

    @classmethod
    def fromtarfile(cls, source: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(source)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from error

    def _proc_member(self, source: tarfile.TarFile) -> Self:
        if self.size < 0 or (self.type in EXTENDED_HEADERS and self.size > MOST_HEADER_BYTES):
            raise tarfile.ReadError("a header of an impossible size")
        return super()._proc_member(source)  # type: ignore[misc]


def _extract_tar(archive: Path, target: Path, allowance: Allowance, progress: Progress) -> list[Skipped]:
    """A tar has no index, so the limits are checked on the way, and progress is in kilobytes read."""
    skipped, kilobytes = [], archive.stat().st_size // 1024
    with archive.open("rb") as packed, tarfile.open(fileobj=packed, tarinfo=_StrictHeader, encoding="utf-8") as source:
        for member in source:
            progress("Unpacking", packed.tell() // 1024, kilobytes)
            parts = safe_parts(member.name)
            allowance.spend(member.size, path="/".join(parts))
            if not parts or _write_member(source, member, target, allowance) or any(map(is_hidden, parts)):
                continue
            is_link = member.issym() or member.islnk()
            reason = "a link, which is not followed; pack with tar --dereference" if is_link else "not a plain file"
            skipped.append(Skipped("/".join(parts).encode(errors="replace").decode(), reason))
        _require_only_padding(source.fileobj, allowance)  # type: ignore[arg-type]
    return skipped


def _write_member(source: tarfile.TarFile, member: tarfile.TarInfo, target: Path, allowance: Allowance) -> bool:
    """Whether it could be written. Only content is taken, so no owner, permission or link reaches the disk."""
    place = target.joinpath(*safe_parts(member.name))
    (place if member.isdir() else place.parent).mkdir(parents=True, exist_ok=True)
    if member.isreg() and (content := source.extractfile(member)):
        with place.open("wb") as file:
            shutil.copyfileobj(content, file)
    elif member.islnk() and (original := target.joinpath(*safe_parts(member.linkname))).is_file():
        # A hard link is how tar stores a second name. Copying what is unpacked saves rewinding the stream.
        allowance.spend(original.stat().st_size, files=0)
        if original != place:
            shutil.copyfile(original, place)
    else:
        return member.isdir()
    return True


def _require_only_padding(stream: IO[bytes], allowance: Allowance) -> None:
    """A compressed stream's checksum is tested at its very end, and a zeroed header looks like the archive's end."""
    while block := stream.read(2**20):
        allowance.spend(len(block), files=0)
        if block.strip(b"\0"):
            raise tarfile.ReadError("data after the end")
