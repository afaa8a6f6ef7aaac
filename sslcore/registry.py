"""Finding methods, pretraining tasks and strategies by name."""

import pkgutil
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from sslcore.errors import UserError
from sslcore.params import BaseParams


class Registered:
    name: ClassVar[str]
    Params: ClassVar[type[Any]] = BaseParams

    def __init_subclass__(cls) -> None:
        if "card" in vars(cls) and "name" not in vars(cls):  # a method is named after its file
            cls.name = cls.__module__.rpartition(".")[2].replace("_", "-")


T = TypeVar("T", bound=Registered)


class Registry(Generic[T]):
    """The classes in a package's own modules that have a `name`. Iterating gives the names."""

    def __init__(self, noun: str, base: type[T], package: str) -> None:
        self.noun, self.base, self._package = noun, base, package

    @cached_property
    def built_in(self) -> dict[str, type[T]]:
        files = pkgutil.iter_modules(import_module(self._package).__path__)
        modules = [import_module(f"{self._package}.{file.name}") for file in files if not file.ispkg]
        classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
        named = {each.name: each for each in classes if issubclass(each, self.base) and "name" in vars(each)}
        return dict(sorted(named.items()))

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in)

    def __getitem__(self, name: str) -> type[T]:
        self.require(name)
        return self.built_in[name]

    def require(self, name: str) -> None:
        if name not in self.built_in:
            raise UserError(f"There is no {self.noun} {name!r}. Choose from: {', '.join(self)}.")
