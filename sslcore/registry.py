"""Finding methods, pretraining tasks and strategies by name. Looking a name up never loads a user's file."""

import os
import pkgutil
import re
import warnings
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from sslcore import plugins
from sslcore.errors import PLUGIN_FILES, UserError
from sslcore.params import BaseParams

Choice = str | Path | type  # a name, FILE.py, FILE.py:Name or a class. Text may go on with :parameter=value
FILE_CHOICE = re.compile(r"(?P<file>[^=]+?\.py)(:(?P<wanted>[\w-]+))?(?P<assignments>(:[^:]*=[^:]*)*)")


class Registered:
    name: ClassVar[str]
    Params: ClassVar[type[Any]] = BaseParams
    plugin_origin: ClassVar[plugins.Origin | None] = None  # a plug-in has one

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = vars(cls)
        if cls.__module__.partition(".")[0] != "sslcore":
            cls.plugin_origin, cls.is_named = plugins.origin_of(cls), "name" in own  # type: ignore[attr-defined]
            cls.name = own.get("name") or plugins.default_name(cls)
        elif "card" in own and "name" not in own:  # a built-in method is named after its file
            cls.name = cls.__module__.rpartition(".")[2].replace("_", "-")

    @classmethod
    def plugin_origins(cls) -> list[plugins.Origin]:
        """Its own, and those of the plug-in classes that it derives from."""
        return [origin for each in cls.__mro__ if (origin := vars(each).get("plugin_origin"))]


def plugin_files(classes: Iterable[type[Registered]]) -> tuple[str, ...]:
    """Those of the classes that came from a plug-in file, and not from Python or an installed package."""
    from_files = (each for each in classes if each.__module__.startswith(plugins.FILE_MODULE))
    return tuple(dict.fromkeys(each.plugin_origin.file for each in from_files if each.plugin_origin))


T = TypeVar("T", bound=Registered)


class Registry(Generic[T]):
    """The named classes in a package's own modules, and any plug-ins. Iterating gives the names."""

    def __init__(self, noun: str, base: type[T], package: str, reserved: Iterable[Container[str]] | None = ()) -> None:
        """Plug-ins may not take the `reserved` names. With None, there are no plug-ins."""
        self.noun, self.base, self._package, self._reserved = noun, base, package, reserved

    @cached_property
    def built_in(self) -> dict[str, type[T]]:
        files = pkgutil.iter_modules(import_module(self._package).__path__)
        modules = [import_module(f"{self._package}.{file.name}") for file in files if not file.ispkg]
        classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
        named = {each.name: each for each in classes if issubclass(each, self.base) and "name" in vars(each)}
        return dict(sorted(named.items()))

    @cached_property
    def plugins(self) -> dict[str, type[T]]:
        found = {}
        for each in self.among(plugins.installed()) if self._reserved is not None else []:
            try:
                found[each.name] = self._checked(each)
            except UserError as error:
                warnings.warn(f"An installed plug-in was left out. {error}", stacklevel=2)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self.plugins)

    def __len__(self) -> int:
        return len(self.built_in) + len(self.plugins)

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.plugins

    def __getitem__(self, name: str) -> type[T]:
        self.require(name)
        return self.built_in.get(name) or self.plugins[name]

    def require(self, name: str) -> None:
        if name not in self:
            hint = "" if self._reserved is None else " If it is a plug-in, start sslcore with --plugin FILE."
            raise UserError(f"There is no {self.noun} {name!r}.{hint} Choose from: {', '.join(self)}.")

    def among(self, classes: Iterable[type]) -> list[type[T]]:
        return [each for each in classes if issubclass(each, self.base)]

    def add(self, classes: Iterable[type[T]]) -> None:
        """Each takes the place of any earlier plug-in of its name, as an edited one should."""
        new: dict[str, type[T]] = {}
        for each in (each for each in classes if each.plugin_origin):
            if (twin := new.setdefault(each.name, self._checked(each))) is not each:
                raise UserError(
                    f"Two plug-ins are named {each.name!r}: {twin.plugin_origin} and {each.plugin_origin}. Rename one."
                )
        self.plugins.update(new)

    def load(self, *choices: Choice) -> list[str]:
        """Register those that are files or classes, and return all as names. Only for what a program's user typed."""
        files: dict[Path, list[type[T]]] = {}
        classes, names = [], []
        for choice in choices:
            if isinstance(choice, type):
                if not issubclass(choice, self.base) or "name" not in vars(choice):
                    raise UserError(f"{choice.__name__} is not a {self.noun}. Derive a class from {self._bases()}.")
                classes.append(choice)
                names.append(choice.name)
            elif not isinstance(choice, str | os.PathLike):
                raise UserError(f"Give a {self.noun} as a name, a .py file or a class, not as {choice!r:.40}.")
            elif match := FILE_CHOICE.fullmatch(os.fspath(choice).strip()):
                if (file := Path(match["file"]).expanduser().resolve()) not in files:
                    files[file] = self.among(plugins.load_file(file))
                classes.append(self._chosen(files[file], match["file"], match["wanted"]))
                names.append(classes[-1].name + match["assignments"])
            else:
                names.append(os.fspath(choice))
        self.add(classes)
        return names

    def _chosen(self, classes: list[type[T]], file: str, wanted: str | None) -> type[T]:
        if not classes:
            raise UserError(f"{file} defines no {self.noun}. Derive a class from {self._bases()}.")
        if len(fitting := [each for each in classes if wanted in (None, each.__name__, each.name)]) != 1:
            choices = " or ".join(f"{file}:{each.__name__}" for each in classes)
            raise UserError(f"Say which {self.noun} in {file} you mean: {choices}.")
        return fitting[0]

    def _bases(self) -> str:
        return f"one in {self._package}.base"

    def _checked(self, plugin: type[T]) -> type[T]:
        name, taken = plugin.name, (self.built_in, *(self._reserved or ()))
        if not re.fullmatch(r"\w[\w-]*", str(name)):
            raise UserError(f"{plugin.plugin_origin}: a name has only letters, digits and hyphens, unlike {name!r}.")
        if any(name in each for each in taken):
            raise UserError(
                f'{plugin.plugin_origin}: the name {name!r} is built in. Set another, as in name = "my-{name}".'
            )
        if not issubclass(plugin.Params, BaseParams):
            raise UserError(f"{plugin.plugin_origin}: Params has to derive from the Params of its base class.")
        PLUGIN_FILES.update(origin.file for origin in plugin.plugin_origins())
        return plugin
