"""When a call is made again. docs/reference.md has the rules, which the C++ client shares."""

from __future__ import annotations

import random
import time

from embank import _errors

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE_IF_BUSY = 1.0
_LONGEST_PAUSE_IF_AWAY = 0.25
_LASTING_ATTEMPT = 1.0
_MOST_DAEMONS_LOST = 5
# It has no state: a trainer's seeded sequence is left alone, and forked workers draw apart.
_JITTER = random.SystemRandom()


class Retries:
    """Of one call. Each `after_` method returns when it is time to try again, or raises."""

    def __init__(self, deadline: float, patience: float) -> None:
        self._deadline = deadline
        self._patience = patience
        self._give_up: float | None = None
        self._lost: set[str] = set()
        self._pause = _FIRST_PAUSE
        self.refusal: str | None = None  # Of the last attempt, if the daemon was busy.

    def after_busy(self, error: _errors.Busy) -> None:
        self._give_up, self.refusal = None, str(error)
        if time.monotonic() + self._pause >= self._deadline:
            raise _errors.stayed_busy(self.refusal) from None
        self._sleep(_LONGEST_PAUSE_IF_BUSY)

    def note_loss(self, instance: str, attempt_seconds: float) -> None:
        """The attempt had reached that run of a daemon, and was cut off."""
        # A daemon that answers a dial and drops each call at once has not come back.
        if instance not in self._lost or attempt_seconds > _LASTING_ATTEMPT:
            self._give_up = None
        self._lost.add(instance)

    def after_unavailable(self, error: _errors.Unavailable, address: str) -> None:
        if len(self._lost) >= _MOST_DAEMONS_LOST:
            raise _errors.Unavailable(
                f"the daemon at {address} went away {len(self._lost)} times during one call, "
                "which may be what ends it. See its log, and whether it has enough memory. "
                f"({error})"
            ) from None
        self.refusal = None
        now = time.monotonic()
        if self._give_up is None:
            self._give_up = min(self._deadline, now + self._patience)
        if now >= self._give_up:
            raise _errors.Unavailable(
                f"no embank daemon answers at {address}. "
                f"Start one with `embank serve`, or use embank.launch. ({error})"
            ) from None
        self._sleep(_LONGEST_PAUSE_IF_AWAY)

    def _sleep(self, longest: float) -> None:
        time.sleep(min(self._pause, longest) * _JITTER.uniform(0.5, 1))
        self._pause = min(2 * self._pause, longest)
