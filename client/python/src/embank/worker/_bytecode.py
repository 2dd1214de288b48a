"""What a function's code does and names. Comments and line numbers are no part of it."""

from __future__ import annotations

import contextlib
import dis
import types
from typing import Any, Iterator


def describe(code: types.CodeType) -> tuple[Any, ...]:
    """Its constants include the code of the functions within it."""
    return (
        code.co_code,
        getattr(code, "co_exceptiontable", b""),
        code.co_consts,
        code.co_names,
        code.co_varnames,
        code.co_freevars,
        code.co_argcount,
        code.co_kwonlyargcount,
        code.co_flags,
    )


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def names(function: types.FunctionType) -> set[str]:
    """Of the globals and attributes that it uses."""
    return {name for code in _nested(function.__code__) for name in code.co_names}


def closure(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It was never assigned.
            values[name] = cell.cell_contents
    return values


def globals_and_imports(function: types.FunctionType) -> dict[str, Any]:
    """The values of the globals that it reads, and the modules that it imports when it runs."""
    builtins = function.__globals__.get("__builtins__", {})
    scope = {**getattr(builtins, "__dict__", builtins), **function.__globals__}
    values = {}
    for code in _nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                values[step.argval] = scope[step.argval]
            elif step.opname == "IMPORT_NAME":
                level, members = steps[at - 2].argval, steps[at - 1].argval
                with contextlib.suppress(ImportError):
                    module = __import__(step.argval, function.__globals__, None, members, level)
                    values[f"import {module.__name__}"] = module
    return values
