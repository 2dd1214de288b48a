"""Starting a daemon on a store, or joining the one that has it."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from typing import IO, Any, Callable, Sequence

from embank import _background, _errors
from embank._connection._job_models import JobModels
from embank._connection._link import STATUS_PATIENCE, Dialer
from embank._transports import _local
from embank._transports._transport import Transport

# Long enough to bridge the gap between one script's end and the next one's start.
_LINGER = "3s"
_POLL_SECONDS = 0.02
_PATIENCE_WITH_UNREACHABLE = 20.0
_PEER_BYTES = 12  # A process, a user and a group.


def find_program(program: str | os.PathLike[str] | None) -> list[str]:
    """The start of the command line that runs `embank`."""
    packages = os.path.dirname(os.path.dirname(os.path.abspath(_errors.__file__)))
    in_wheel = os.path.join(packages, "embank_programs", "__init__.py")
    if program is None and os.path.exists(in_wheel):
        return [sys.executable, in_wheel]
    name = "embank" if program is None else os.fspath(program)
    found = shutil.which(name)
    if found is None:
        raise _errors.Error(
            f"the {name!r} command is not on PATH. Put it there, pass program=, or install the "
            "whole of embank in place of the client alone."
        )
    return [os.path.abspath(found)]


class Launcher(Dialer):
    """The store's lock decides who starts the daemon: whoever loses joins the winner."""

    def __init__(
        self,
        program: list[str],
        store: str,
        models: Sequence[str],
        device: str,
        flags: Sequence[str],
    ) -> None:
        self.address = f"the store {store}"
        self._store = store
        self._instance = ""
        self._directory = os.getcwd()
        self._models = JobModels(models, self._directory, device)
        self._command = [
            *program,
            "serve",
            f"--store={store}",
            f"--log-file={os.path.join(store, 'daemon.log')}",
            f"--exit-when-unused={_LINGER}",
            *flags,
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        names = self.__dict__.pop("_names", None)
        if names is not None:  # Version 0.1.0 kept a list of models, and had them in the command.
            models = state["_models"]
            if len(models) == 1:
                names[""] = names[models[0]]
            self._models = JobModels(models, self._directory, "", names)
            self._command = [part for part in self._command if not part.startswith("--model=")]

    def model_name(self, name: str) -> str:
        return self._models.view_name(name)

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        give_up = time.monotonic() + _PATIENCE_WITH_UNREACHABLE
        started = None
        while time.monotonic() < deadline:
            owner = self._read_owner()
            try:
                local = self._join(owner, deadline)
            except _errors.Unavailable as error:
                started = self._start(deadline)
                if not owner or owner != self._read_owner():
                    give_up = time.monotonic() + _PATIENCE_WITH_UNREACHABLE
                elif time.monotonic() > give_up:
                    raise _errors.Error(
                        f"process {owner.get('pid')} has the store {self._store} open, "
                        f"and does not answer ({error})"
                    ) from None
            except _errors.Error as error:
                # Otherwise it would linger with the refused device, for the next launch to join.
                if started and not isinstance(error, (_errors.Busy, _errors.Timeout)):
                    started.terminate()
                    started.wait()
                raise
            else:
                return local
        raise _errors.Timeout(f"no daemon came up on the store {self._store} in time")

    def _read_owner(self) -> dict[str, object]:
        try:
            with open(os.path.join(self._store, "owner.json"), encoding="utf-8") as file:
                return dict(json.load(file))
        except (OSError, ValueError):
            return {}

    def _is_for_this_folder(self, owner: dict[str, object]) -> bool:
        """After a copy or a move, the record's address may lead to another store's daemon."""
        try:
            is_same_folder = os.stat(self._store).st_ino == owner.get("inode")
            return is_same_folder and os.path.samefile(str(owner.get("store")), self._store)
        except OSError:
            return False

    def _join(self, owner: dict[str, object], deadline: float) -> Transport:
        address = str(owner.get("address"))
        path = _local.socket_path(address)
        if path is None:
            raise _errors.Unavailable("nothing has the store open")
        if not self._is_for_this_folder(owner):
            raise _errors.Unavailable("it opened the store at another path. Stop that process")
        local = _local.LocalTransport(_connect_to_one_daemon(path))
        try:
            local.hold()
            status = local.status(STATUS_PATIENCE)
            if status.instance != self._instance:
                self._models.add_to(local, status.models, deadline)
        except BaseException:
            local.close()  # The traceback would keep it open, and the daemon running.
            raise
        self.address, self._instance = address, status.instance
        return local

    def _start(self, deadline: float) -> subprocess.Popen[bytes] | None:
        """Returns a new daemon once it is up, or None if it has found the store taken."""
        with tempfile.TemporaryFile() as output:
            try:
                # In a session of its own, so that it outlives this process and its group.
                daemon = subprocess.Popen(
                    [*self._command, *self._models.serve_flags()],
                    cwd=self._directory,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise _errors.Error(f"cannot run {self._command[0]}: {error.strerror}") from None
            _background.start_thread(daemon.wait)
            shown = 0
            while daemon.returncode is None and time.monotonic() < deadline:
                if self._read_owner().get("pid") == daemon.pid:
                    return daemon
                shown = _show_downloads(output, shown)
                time.sleep(_POLL_SECONDS)
            message = " ".join(
                line for line in _read_lines(output) if not line.startswith("downloading")
            )
        if daemon.returncode == os.EX_TEMPFAIL:
            self._await_other_owner(message)
        elif daemon.returncode is not None and daemon.returncode > 0:
            raise _errors.Error(f"the daemon did not start: {message}")
        elif daemon.returncode:
            raise _errors.Unavailable(f"the daemon was ended by signal {-daemon.returncode}")
        return None

    def _await_other_owner(self, refusal: str) -> None:
        owner = self._read_owner()
        if owner and owner.get("host") != socket.gethostname():
            raise _errors.Error(
                f"{refusal} Give each host its own store, or connect with embank.Client."
            )
        # The winner may be busy with a download; without an owner file for long, try again.
        for _ in range(25):
            time.sleep(_POLL_SECONDS)
            if self._read_owner() not in ({}, owner):
                return


def _connect_to_one_daemon(path: str) -> Callable[[], socket.socket]:
    """A later daemon at the same path lacks the job's models until it is dialed afresh."""
    first: bytes | None = None

    def connect() -> socket.socket:
        nonlocal first
        sock = _local.connect(path)
        process = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_BYTES)
        first = first or process
        if process != first:
            sock.close()
            raise _errors.Unavailable("the daemon has restarted")
        return sock

    return connect


def _read_lines(output: IO[bytes]) -> list[str]:
    # Not read(): the daemon shares this file's position.
    return os.pread(output.fileno(), 1 << 20, 0).decode(errors="replace").splitlines()


def _show_downloads(output: IO[bytes], shown: int) -> int:
    lines = [line for line in _read_lines(output) if line.startswith("downloading")]
    for line in lines[shown:]:
        print(f"embank: {line}", file=sys.stderr)
    return len(lines)
