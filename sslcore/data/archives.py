"""Unpacking a zip of images, once, to where it can be read as a folder."""

import shutil
import threading
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from sslcore.data.cache import file_stamp
from sslcore.data.dataset import Dataset
from sslcore.data.folders import read_folder
from sslcore.data.listing import MOST_FILES, MOST_NESTING
from sslcore.data.vocabulary import NO_CLASS, PARTS, is_hidden
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.progress import Progress, silent

MOST_BYTES = 100 * 2**30
UTF8_FLAG = 0x800

_unpacking_again = threading.Lock()  # a page asks for many missing images at once


def read_zip(archive: Path, cache: Path, progress: Progress = silent) -> Dataset:
    restore = partial(_unpack_again, archive, file_stamp(archive), cache)
    return replace(read_folder(unpack(archive, cache, progress), cache, progress), unpack_again=restore)


def _unpack_again(archive: Path, stamp: str, cache: Path) -> None:
    if not archive.exists() or file_stamp(archive) != stamp:
        raise UserError(f"{archive} changed after it was read. Open the data again.")
    with _unpacking_again:
        unpack(archive, cache)


def unpack(archive: Path, cache: Path, progress: Progress = silent) -> Path:
    """The folder that was zipped."""
    target = cache / "archives" / file_stamp(archive)
    if not target.exists():
        with scratch_folder(cache) as scratch:
            (content := scratch / "unpacked").mkdir()
            _extract(archive, content, progress)
            target.parent.mkdir(exist_ok=True)
            if not target.exists():  # another process may have finished first
                content.rename(target)
    entries = [entry for entry in target.iterdir() if not is_hidden(entry.name)]
    is_wrapped = len(entries) == 1 and entries[0].is_dir()
    return entries[0] if is_wrapped and entries[0].name.casefold() not in {*PARTS, *NO_CLASS} else target


def _extract(archive: Path, target: Path, progress: Progress) -> None:
    try:
        with zipfile.ZipFile(archive) as source:
            members = source.infolist()
            room = min(MOST_BYTES, shutil.disk_usage(target).free)
            if len(members) > MOST_FILES or sum(member.file_size for member in members) > room:
                raise UserError(f"{archive.name} unpacks to more than {MOST_FILES:,} files or {room / 2**30:.0f} GB.")
            if any(member.filename.replace("\\", "/").count("/") > MOST_NESTING for member in members):
                raise UserError(f"{archive.name} has folders nested more than {MOST_NESTING} deep.")
            for done, member in enumerate(members):
                progress("Unpacking", done, len(members))
                member.filename = _member_name(member)
                source.extract(member, target)  # drops ".." and absolute prefixes
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise UserError(f"Cannot unpack {archive.name}: {error}.") from error


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    if member.flag_bits & UTF8_FLAG:
        return name
    # macOS writes UTF-8 names without saying so, and zipfile then reads them as code page 437.
    try:
        return name.encode("cp437").decode()
    except UnicodeError:
        return name
