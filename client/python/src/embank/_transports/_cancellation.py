from __future__ import annotations

from embank._transports._transport import Call


class Cancelled(Exception):
    """Nobody wants the reply any more. It never reaches a user."""


class Cancellation:
    """Lets one thread end the calls that another makes, one after the other."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._call: Call | None = None

    def cancel(self) -> None:
        self._is_cancelled = True
        call, self._call = self._call, None
        if call is not None:
            call.cancel()

    def cover(self, call: Call) -> Call:
        """Makes `call` the one that `cancel` ends."""
        self._call = call
        if self._is_cancelled:
            call.cancel()
        return call

    def check(self) -> None:
        if self._is_cancelled:
            raise Cancelled
