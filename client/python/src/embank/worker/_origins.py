"""Whose code a function, a class or a module is."""

from __future__ import annotations

import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

# Their code counts by its name alone, so that upgrading one need not empty a store.
_MODEL_LIBRARIES = frozenset(("flair", "gensim", "sentence_transformers", "torch", "transformers"))
_TRUSTED = _MODEL_LIBRARIES | {"embank", "numpy", *sys.builtin_module_names}
_STANDARD_LIBRARY = Path(os.__file__).resolve().parent


def module_name(code: Any) -> str:
    if inspect.ismodule(code):
        return str(code.__name__)
    if inspect.isfunction(code):  # `functools.wraps` overwrites its __module__.
        return str(code.__globals__.get("__name__"))
    return str(getattr(code, "__module__", None) or "builtins")


def package_name(code: Any) -> str:
    return module_name(code).partition(".")[0]


def is_of_model_library(code: Any) -> bool:
    return package_name(code) in _MODEL_LIBRARIES


def _locations(package: str) -> list[Path]:
    names = getattr(sys.modules.get(package), "__dict__", {})
    return [Path(each) for each in names.get("__path__") or [names.get("__file__")] if each]


def _is_installed(place: Path) -> bool:
    if {"site-packages", "dist-packages"} & set(place.parts):
        return True
    return any(place.parent.glob(f"{place.stem}-*.dist-info"))  # By `pip install --target`.


def code_files(package: str) -> list[Path]:
    return [
        file
        for place in _locations(package)
        for file in (sorted(place.rglob("*")) if place.is_dir() else [place])
        if file.suffix in (".py", ".so")
    ]


def _imports(owner: Any, package: str) -> bool:
    """A library may itself use a package that the user has as a checkout."""
    return inspect.ismodule(owner) and bool(
        re.search(rf"^\s*from {re.escape(package)}\b", inspect.getsource(owner), re.MULTILINE)
    )


class Origins:
    """Code is trusted, or else of an installed package, or else the user's own."""

    def __init__(self, factory_module: str) -> None:
        self._factory_package = factory_module.partition(".")[0]
        self._kinds: dict[str, str] = {}
        self._patches: dict[type, dict[str, Any]] = {}

    def is_trusted(self, code: Any) -> bool:
        return self._kind(code) == "trusted"

    def is_own(self, code: Any) -> bool:
        return self._kind(code) == "own"

    def _kind(self, code: Any) -> str:
        name = module_name(code)
        if name not in self._kinds:
            self._kinds[name] = self._find_kind(name)
        return self._kinds[name]

    def _find_kind(self, name: str) -> str:
        package = name.partition(".")[0]
        if package in _TRUSTED:
            return "trusted"
        places = [place.resolve() for place in _locations(package)]
        is_installed = any(map(_is_installed, places))
        if not is_installed and any(_STANDARD_LIBRARY in each.parents for each in places):
            return "trusted"
        is_compiled = str(getattr(sys.modules.get(name), "__file__", "")).endswith(".so")
        is_installed = is_installed and package != self._factory_package
        return "installed" if is_installed or is_compiled else "own"

    def patches(self, kind: type) -> dict[str, Any]:
        """The user's functions that were put into a model library's class, or into its module."""
        if kind not in self._patches:
            self._patches[kind] = {
                f"{owner.__name__}.{name}": member
                for base in kind.__mro__
                if is_of_model_library(base)
                for owner in (sys.modules.get(base.__module__, base), base)
                for name, member in list(vars(owner).items())
                if self._is_patch(owner, name, member)
            }
        return self._patches[kind]

    def _is_patch(self, owner: Any, name: str, member: Any) -> bool:
        if name.startswith("_global_forward"):
            return bool(member)  # torch's hooks on every module.
        if type(member) in (staticmethod, classmethod):
            member = member.__func__
        elif type(member) is property:
            member = member.fget
        if not inspect.isfunction(member):
            return False
        return any(
            self.is_own(function)
            and "__spec__" in function.__globals__  # Not so in the methods that namedtuple writes.
            and not _imports(owner, package_name(function))
            for function in filter(inspect.isfunction, (member, inspect.unwrap(member)))
        )
