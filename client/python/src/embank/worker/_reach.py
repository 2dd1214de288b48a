"""A hash of all the code and data that a model reaches, with a list of what it can't see into."""

from __future__ import annotations

import collections
import copyreg
import enum
import functools
import inspect
import marshal
import os
import re
import sys
import types
import weakref
from pathlib import Path
from typing import Any, Iterable, MutableMapping, NamedTuple, Sequence

from embank.worker import _bytecode
from embank.worker._fingerprint import INCIDENTAL, PLAIN, Digest, is_array
from embank.worker._origins import (
    Origins,
    code_files,
    is_of_model_library,
    module_name,
    package_name,
)

# Code that uses one of these names reads files when it runs.
_FILE_READERS = re.compile(
    r"open|load|load_\w+|loadtxt|genfromtxt|fromfile|from_file|from_pretrained|memmap|safe_open"
    r"|read_(text|bytes|csv|json|parquet|pickle|table)|SentenceTransformer|InferenceSession"
)
# With these, it depends on what only a run can tell.
_OUTSIDE_NAMES = frozenset(("environ", "getenv", "import_module", "popen", "urlopen"))
_OUTSIDE_BUILTINS = (eval, exec, globals, __import__)
_OUTSIDE_PACKAGES = re.compile(
    r"aiohttp|ctypes|dbm|grpc|httpx|openai|requests|shelve|socket|sqlite3|subprocess|urllib3"
)
# Classes whose state has no bearing on vectors, by their module or their name.
_STATELESS = re.compile(
    r"(logging|threading|_thread|concurrent\.futures\.thread)\..*"
    r"|torch\.(device|utils\.hooks\.RemovableHandle)"
    r"|builtins\.(member|getset)_descriptor|_?collections\._tuplegetter"
)
# Methods that make, save or index an object. They count only if the code names them.
_SET_UP = re.compile(
    r"__(init|post_init|new|init_subclass|getstate|setstate|hash)__"
    r"|load|save|(from|save)_pretrained|(from|to)_params"
)
# Attributes of a library's object that tell where it came from.
_PROVENANCE = re.compile(
    r".*_(path|file|dir)|_commit_hash|_model_card_\w+|generation_config|hf_device_map|init_kwargs"
)
_DEVICE = re.compile(r"cpu|mps|cuda(:\d+)?")
_PLAIN_TYPES = frozenset(PLAIN)


class _Named(NamedTuple):
    name: str
    value: Any


class _ClassOf(NamedTuple):
    """The class of an object that exists already, so that its constructor does not count."""

    kind: type


def _named(values: dict[str, Any]) -> list[_Named]:
    return [_Named(name, values[name]) for name in sorted(values)]


def _is_untrained(pooler: Any) -> bool:
    """transformers makes up a pooler that a checkpoint lacks: random weights, and a zero bias."""
    biases = [each for name, each in pooler.named_parameters() if name.endswith("bias")]
    return bool(biases) and not any(bias.any() for bias in biases)


class Reach:
    """Follows the user's own code through globals, closures, defaults, imports and attributes.

    An installed package counts by its files of code. `files` are those that the model lists.
    """

    def __init__(self, origins: Origins, files: Sequence[Path]) -> None:
        self.unknowns: list[str] = []
        self._origins = origins
        self._files = [file.resolve() for file in files]
        self._digest = Digest()
        self._seen: MutableMapping[int, tuple[int, object]] = {}
        self._packages: set[str] = set()
        self._used_names: set[str] = set()
        # Members that count only once some code uses their name.
        self._if_used: list[dict[str, Any]] = []
        self._own_modules: list[dict[str, Any]] = []

    def hash(self, root: object) -> str:
        for file in self._files:
            self._digest.add_file(file)
        waiting = [_Named("the model", root)]
        while waiting:
            self._walk(waiting)
            waiting = self._take_used_members()
        for package in sorted(self._packages):
            for file in code_files(package):
                self._digest.add_file(file)
        return self._digest.hex()

    def _walk(self, waiting: list[_Named]) -> None:
        """With a stack of its own, because data may be nested deeper than Python can recurse."""
        while waiting:
            name, value = waiting.pop()
            try:
                parts = list(self._parts(name, value))
            except Exception:  # Such as pickle's refusal of an object that wraps a C library's.
                self.unknowns.append(f"the contents of {name}, a {type(value).__name__}")
                parts = [type(value).__name__]
            self._digest.add_text(str(len(parts)))
            for part in reversed(parts):
                if type(part) is _Named:
                    self._digest.add_text(part.name)
                waiting.append(part if type(part) is _Named else _Named(name, part))

    def _take_used_members(self) -> list[_Named]:
        computes_names = bool(self._used_names & {"getattr", "vars", "__dict__", "__getattr__"})
        taken = []
        for groups, takes_all in ((self._if_used, False), (self._own_modules, computes_names)):
            for number, members in enumerate(groups):
                for name in sorted(members if takes_all else self._used_names & set(members)):
                    self._digest.add_text(f"{name} of {number}")
                    taken.append(_Named(name, members.pop(name)))
        return taken

    def _parts(self, name: str, value: Any) -> Iterable[Any]:
        """Adds what can't be taken apart to the digest, and returns the rest."""
        kind = type(value)
        if kind is str and name.lower().endswith("device") and _DEVICE.fullmatch(value):
            return ()
        if kind in _PLAIN_TYPES or (kind in (list, tuple) and _are_plain(value)):
            self._digest.add_bytes(marshal.dumps(value, 2))  # Later versions record identities.
            return ()
        if kind is _ClassOf:
            value = value.kind
        elif inspect.isclass(value) and self._origins.is_own(value):
            return [
                _ClassOf(value),
                value.__new__,
                value.__init__,
                getattr(value, "__post_init__", 0),
            ]
        if kind is not tuple:
            if id(value) in self._seen:
                self._digest.add_text(f"seen as {self._seen[id(value)][0]}")
                return ()
            self._seen[id(value)] = (len(self._seen), value)
        self._digest.add_text(kind.__name__)
        if is_array(value):
            if getattr(value.dtype, "hasobject", False):
                return [value.tolist()]
            self._digest.add_array(value)
            return () if self._origins.is_trusted(kind) else [_ClassOf(kind), vars(value)]
        if inspect.ismodule(value):
            return self._module_parts(value)
        if inspect.isclass(value):
            return self._class_parts(value)
        if inspect.isfunction(value):
            return self._function_parts(value)
        return self._data_parts(name, value)

    def _data_parts(self, name: str, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return list(value)
        if kind in (dict, types.MappingProxyType):
            return [list(value), list(value.values())]
        if isinstance(value, (set, frozenset)):
            members = sorted(value, key=repr if _are_plain(value) else self._hash_alone)
            return [members, _ClassOf(kind), getattr(value, "__dict__", None)]
        if kind is types.CodeType:
            return _bytecode.describe(value)
        if kind in (staticmethod, classmethod, types.MethodType):
            return [value.__func__, getattr(value, "__self__", None)]
        if kind is types.BuiltinFunctionType:
            return self._builtin_parts(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        if kind is weakref.ref:
            return [value()]
        if isinstance(value, enum.Enum):
            return [_ClassOf(kind), value.name, value.value]
        if isinstance(value, Path):
            return self._path_parts(name, value)
        if value is os.environ:
            raise TypeError("it differs from one process to the next")
        is_stream = value is sys.stdout or value is sys.stderr
        if is_stream or _STATELESS.fullmatch(f"{kind.__module__}.{kind.__name__}"):
            return ()
        return self._object_parts(value)

    def _hash_alone(self, member: object) -> str:
        """An order for a set's members that does not depend on their addresses."""
        alone = Reach(self._origins, ())
        alone._seen = collections.ChainMap({}, self._seen)
        alone._walk([_Named("", member)])
        return alone._digest.hex()

    def _note_package(self, code: Any) -> str:
        package = package_name(code)
        if _OUTSIDE_PACKAGES.fullmatch(package):
            self.unknowns.append(f"what it gets through {package}")
        if not self._origins.is_trusted(code):
            self._packages.add(package)
        return module_name(code)

    def _module_parts(self, module: types.ModuleType) -> Iterable[Any]:
        if not self._origins.is_own(module):
            return [self._note_package(module)]
        members = {k: v for k, v in vars(module).items() if not k.startswith("__")}
        self._own_modules.append(members)
        return [vars(module).get("__getattr__")]

    def _class_parts(self, kind: type) -> Iterable[Any]:
        if not self._origins.is_own(kind):
            patches = self._origins.patches(kind)
            return [self._note_package(kind), kind.__qualname__, *_named(patches)]
        members = {
            name: member
            for name, member in vars(kind).items()
            # The others are the records of Python itself, and of abc, enum and dataclasses.
            if not re.fullmatch(r"_\w+_|_abc_impl", name) or inspect.isroutine(member)
        }
        self._set_aside(members, filter(_SET_UP.fullmatch, members))
        return [kind.__qualname__, *map(_ClassOf, kind.__bases__), *_named(members)]

    def _set_aside(self, members: dict[str, Any], names: Iterable[str]) -> None:
        self._if_used.append({name: members.pop(name) for name in list(names)})

    def _function_parts(self, function: types.FunctionType) -> Iterable[Any]:
        closure = _bytecode.closure(function)
        if "__class__" in closure:  # For `super()`.
            closure["__class__"] = _ClassOf(closure["__class__"])
        if not self._origins.is_own(function):
            # It may be a decorator's, around the user's own function.
            return [self._note_package(function), function.__qualname__, *_named(closure)]
        names = _bytecode.names(function)
        self._used_names |= names
        for name in sorted(names):
            if name in _OUTSIDE_NAMES or (not self._files and _FILE_READERS.fullmatch(name)):
                self.unknowns.append(f"what {function.__qualname__} reads with `{name}`")
        return [
            function.__code__,
            function.__defaults__,
            *_named(function.__kwdefaults__ or {}),
            *_named(vars(function)),
            *_named(closure),
            *_named(_bytecode.globals_and_imports(function)),
        ]

    def _builtin_parts(self, function: Any) -> Iterable[Any]:
        if function in _OUTSIDE_BUILTINS:
            self.unknowns.append(f"what it reaches with `{function.__name__}`")
        if function is hash:
            return [hash("what PYTHONHASHSEED makes of a text")]
        # A method has no module, and the `__self__` of a function is its module or a capsule.
        owner = None if function.__module__ else function.__self__
        return [self._note_package(function), function.__qualname__, owner]

    def _path_parts(self, name: str, path: Path) -> Iterable[Any]:
        whole = path.resolve()
        for number, listed in enumerate(self._files):
            if listed == whole or listed in whole.parents:
                return [number, str(whole.relative_to(listed))]
        if whole.is_file():
            self.unknowns.append(f"whether it reads {name}, the file {path}")
        return [str(path)]

    def _object_parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        attributes = dict(getattr(value, "__dict__", {}))
        is_model_part = any(map(is_of_model_library, kind.__mro__))
        if is_model_part and attributes and not isinstance(value, (dict, list, tuple)):
            return [_ClassOf(kind), *_named(self._model_attributes(attributes))]
        if isinstance(value, functools.partial):
            return [_ClassOf(kind), value.func, value.args, *_named(value.keywords)]
        # What pickle would save is the only view of the state that a class keeps in C.
        saved: Any = copyreg.dispatch_table.get(kind, lambda each: each.__reduce_ex__(4))(value)
        if isinstance(saved, str):
            return [_ClassOf(kind), saved, *_named(attributes)]
        make, arguments = saved[:2]
        state, items, pairs = (*saved[2:], None, None, None)[:3]
        if type(state) is dict and all(isinstance(name, str) for name in state):
            attributes, state = {**state, **attributes}, None
        # scikit-learn keeps the address of one attribute in another.
        addresses = set(map(id, attributes.values()))
        return [
            _ClassOf(kind),
            *_named(
                {k: v for k, v in attributes.items() if not (type(v) is int and v in addresses)}
            ),
            [each for each in (make, *arguments) if each is not kind],
            state,
            list(items or ()),
            list(pairs or ()),
        ]

    def _model_attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        self._set_aside(
            attributes, (n for n in attributes if n in INCIDENTAL or _PROVENANCE.fullmatch(n))
        )
        if isinstance(attributes.get("embeddings"), (str, Path)):  # flair's file of word vectors.
            self._set_aside(attributes, ["embeddings"])
        for name, hooks in attributes.items():
            if "_hooks" in name and isinstance(hooks, dict):
                attributes[name] = list(hooks.values())  # The keys count all of a process's hooks.
        children = attributes.get("_modules")
        if isinstance(children, dict) and children.get("pooler") is not None:
            children = attributes["_modules"] = dict(children)
            if "config" in attributes and _is_untrained(children["pooler"]):
                self._if_used.append({"pooler_output": children.pop("pooler")})
        return attributes


def _are_plain(values: Iterable[Any]) -> bool:
    return _PLAIN_TYPES.issuperset(map(type, values))
