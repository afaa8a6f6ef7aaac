"""A user's own methods and strategies: loading their files, and knowing where their code came from."""

import linecache
import re
import sys
import traceback
import warnings
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from sslcore.errors import PLUGIN_FILES, UserError, plain_words

ENTRY_POINTS = "sslcore.plugins"
FILE_MODULE = "sslcore-plugin:"  # begins the name of a module that `load_file` made, so that none can be imported


class Origin(NamedTuple):
    file: str
    line: int
    source: bytes | None  # the file as it was when the class was made, if that alone says what the class does

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


def origin_of(cls: type) -> Origin:
    """Call it while the class is being made."""
    frames = (pair for pair in traceback.walk_stack(None) if pair[0].f_globals.get("__name__") == cls.__module__)
    if (found := next(frames, None)) is None:  # it is being unpickled, and brings its origin along
        return Origin("", 0, None)
    frame, line = found
    file = frame.f_code.co_filename
    # A class in a script, a notebook or a function can depend on values that no file holds.
    is_fixed = cls.__module__ != "__main__" and "<locals>" not in cls.__qualname__ and Path(file).is_file()
    return Origin(file, line, Path(file).read_bytes() if is_fixed else None)


def default_name(cls: type) -> str:
    """SoftLabels becomes soft-labels."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", cls.__name__).strip("-").lower()


def load_file(file: str | Path) -> list[type]:
    """Run the file as it is now, and return the classes that it defines."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no plug-in file {file}.")
    module = sys.modules[f"{FILE_MODULE}{path}"] = ModuleType(f"{FILE_MODULE}{path}")
    module.__file__ = str(path)
    PLUGIN_FILES.add(str(path))
    linecache.checkcache(str(path))
    try:
        # Not imported, since Python's cache of bytecode misses an edit within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}.") from error
    except Exception as error:
        raise UserError(plain_words(error)) from error
    return _classes_in(module)


def installed() -> list[type]:
    """The classes that installed packages offer. One that fails to load does not take the others with it."""
    found = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            target = entry.load()
        except Exception as error:
            warnings.warn(f"The plug-in {entry.value} was left out. {plain_words(error)}", stacklevel=2)
        else:
            found += [target] if isinstance(target, type) else _classes_in(target)
    return found


def _classes_in(module: ModuleType) -> list[type]:
    """Without private ones, and without those that are only a base for another."""
    own = {
        each: None for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__
    }
    bases = {base for each in own for base in each.__mro__[1:] if not vars(base).get("is_named")}
    return [each for each in own if each not in bases and not each.__name__.startswith("_")]
