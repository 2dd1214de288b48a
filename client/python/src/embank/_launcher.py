"""Starting a daemon on a store, or joining the one that has it."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Sequence

from embank import _errors, _local
from embank._credentials import Credentials
from embank._link import PACKED, STATUS_PATIENCE, Dialer, open_grpc
from embank._transport import Transport
from embank.v1 import local_pb2

# Long enough to bridge the gap between one script's end and the next one's start.
_LINGER = "3s"
_POLL_SECONDS = 0.02
_PATIENCE_WITH_UNREACHABLE = 20.0


class Launcher(Dialer):
    """The store's lock decides who starts the daemon: whoever loses joins the winner."""

    def __init__(
        self, program: str, store: str, models: Sequence[str], flags: Sequence[str]
    ) -> None:
        self.address = f"the store {store}"
        self._store = store
        self._models = list(models)
        self._names: dict[str, str] = {}
        self._instance = ""
        self._directory = os.getcwd()
        self._command = [
            program,
            "serve",
            f"--store={store}",
            f"--log-file={os.path.join(store, 'daemon.log')}",
            f"--exit-when-unused={_LINGER}",
            *(f"--model={model}" for model in models),
            *flags,
        ]

    def model_name(self, name: str) -> str:
        # The daemon may also serve the models of other scripts.
        if not name and len(self._models) == 1:
            name = self._models[0]
        return self._names.get(name, name)

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        give_up = time.monotonic() + _PATIENCE_WITH_UNREACHABLE
        while time.monotonic() < deadline:
            owner = self._read_owner()
            try:
                local = self._join(owner, deadline)
            except _errors.Unavailable as error:
                self._start(deadline)
                if not owner or owner != self._read_owner():
                    give_up = time.monotonic() + _PATIENCE_WITH_UNREACHABLE
                elif time.monotonic() > give_up:
                    raise _errors.Error(
                        f"process {owner.get('pid')} has the store {self._store} open, "
                        f"and does not answer ({error})"
                    ) from None
            else:
                return local if shared_memory else open_grpc(self.address, Credentials())
        raise _errors.Timeout(f"no daemon came up on the store {self._store} in time")

    def _read_owner(self) -> dict[str, object]:
        try:
            with open(os.path.join(self._store, "owner.json"), encoding="utf-8") as file:
                return dict(json.load(file))
        except (OSError, ValueError):
            return {}

    def _join(self, owner: dict[str, object], deadline: float) -> Transport:
        address = str(owner.get("address"))
        path = _local.socket_path(address)
        if path is None:
            raise _errors.Unavailable("nothing has the store open")
        local = _local.open_path(path)
        local.hold()
        instance = local.status(STATUS_PATIENCE).instance
        # Only once for each daemon, and not again in each forked worker: it may load a model.
        for model in self._models if instance != self._instance else ():
            request = local_pb2.LocalRequest()
            request.add_model.model = model
            request.add_model.working_directory = self._directory
            name, _, fingerprint = local.call(
                request, PACKED, deadline
            ).last.add_model.model.rpartition("@")
            self._names[model] = f"{name}@{fingerprint}" if model.endswith(fingerprint) else name
        self.address, self._instance = address, instance
        return local

    def _start(self, deadline: float) -> None:
        """Returns once a new daemon is up, or has found the store taken."""
        with tempfile.TemporaryFile() as output:
            try:
                # In a session of its own, so that it outlives this process and its group.
                daemon = subprocess.Popen(
                    self._command,
                    cwd=self._directory,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise _errors.Error(f"cannot run {self._command[0]}: {error.strerror}") from None
            threading.Thread(target=daemon.wait, daemon=True).start()
            shown = 0
            while daemon.returncode is None and time.monotonic() < deadline:
                if self._read_owner().get("pid") == daemon.pid:
                    return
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


def _read_lines(output: IO[bytes]) -> list[str]:
    # Not read(): the daemon shares this file's position.
    return os.pread(output.fileno(), 1 << 20, 0).decode(errors="replace").splitlines()


def _show_downloads(output: IO[bytes], shown: int) -> int:
    lines = [line for line in _read_lines(output) if line.startswith("downloading")]
    for line in lines[shown:]:
        print(f"embank: {line}", file=sys.stderr)
    return len(lines)
