from __future__ import annotations

import contextlib
from typing import Iterator

_CANCELLED = 1
_UNKNOWN = 2
_INVALID_ARGUMENT = 3
_DEADLINE_EXCEEDED = 4
_NOT_FOUND = 5
_PERMISSION_DENIED = 7
_RESOURCE_EXHAUSTED = 8
_ABORTED = 10
_OUT_OF_RANGE = 11
_UNAVAILABLE = 14
_UNAUTHENTICATED = 16


class Error(Exception):
    """The base of embank's exceptions."""


class Unavailable(Error, ConnectionError):
    """No daemon answers."""


class Unauthenticated(Error, PermissionError):
    """The daemon wants a token, and got none or another."""


class Busy(Error):
    """The daemon is at one of its limits. Callers never see this: the call is made again."""


class NotAllHits(Error):
    """A request for only hits needs more. Callers never see this: its inputs are sent instead."""


class Timeout(Error, TimeoutError):
    """A call took longer than the client's `timeout`. What it had computed is stored."""


class ViewError(Error, ValueError):
    """The daemon has no such model, or the options don't fit it."""


class DatasetError(Error, ValueError):
    """The store has no such data set, or a definition is not valid."""


class NotOwner(Error, PermissionError):
    """Only the store's owner may define a data set, or learn its texts."""


class InputError(Error, ValueError):
    """Some inputs failed.

    Attributes:
        failures: The position of each, and the cause.
        is_fault_of_inputs: False if the cause of any lies elsewhere, such as in a full disk.
    """

    def __init__(self, message: str, failures: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.failures = failures or {}
        self.is_fault_of_inputs = not any(isinstance(c, _Mishap) for c in self.failures.values())


class _Mishap(str):
    """A cause that is no fault of its input."""


def cause(code: int, message: str) -> str:
    """For an input that failed with this gRPC status."""
    return message if code in (_INVALID_ARGUMENT, _OUT_OF_RANGE) else _Mishap(message)


def from_status(code: int, message: str, is_busy: bool) -> Error:
    """The exception for a call that ended with this gRPC status."""
    # A daemon cancels a call when it stops, or when the reply has long gone unread.
    if code in (_UNAVAILABLE, _CANCELLED):
        return Unavailable(message)
    if code == _DEADLINE_EXCEEDED:
        return timeout()
    if code in (_INVALID_ARGUMENT, _NOT_FOUND):
        return ViewError(message)
    if code == _UNAUTHENTICATED:
        return Unauthenticated(message)
    if code == _PERMISSION_DENIED:
        return not_owner()
    if code == _ABORTED:
        return NotAllHits(message)
    if is_busy:
        return Busy(message)
    return Error(message)


def to_status(error: Error) -> int:
    """A code for which `from_status` gives the same kind of exception."""
    codes = {
        Unavailable: _UNAVAILABLE,
        Timeout: _DEADLINE_EXCEEDED,
        ViewError: _INVALID_ARGUMENT,
        Unauthenticated: _UNAUTHENTICATED,
        NotOwner: _PERMISSION_DENIED,
        NotAllHits: _ABORTED,
        Busy: _RESOURCE_EXHAUSTED,
    }
    return codes.get(type(error), _UNKNOWN)


@contextlib.contextmanager
def about_datasets() -> Iterator[None]:
    """For a call that has no view to blame."""
    try:
        yield
    except ViewError as error:
        raise DatasetError(str(error)) from None


def not_owner() -> NotOwner:
    return NotOwner(
        "only the store's owner can define a data set, or read its texts or tokens. On the "
        "daemon's host, connect with embank.launch([], store)."
    )


def timeout() -> Timeout:
    return Timeout("the daemon did not answer in time. Give the Client a longer timeout.")


def stayed_busy(refusal: str) -> Timeout:
    return Timeout(f"the call ran out of time, after the daemon had put it off ({refusal})")


def from_failures(failures: dict[int, str]) -> InputError:
    first = min(failures)
    others = f" ({len(failures) - 1} more failed)" if len(failures) > 1 else ""
    return InputError(f"input {first}: {failures[first]}{others}", failures)
