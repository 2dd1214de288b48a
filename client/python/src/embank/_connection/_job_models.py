"""The models of one `launch`."""

from __future__ import annotations

import contextlib
from typing import Sequence

from embank import _errors
from embank._connection._link import PACKED
from embank._transports._transport import Transport
from embank.v1 import admin_pb2, local_pb2


class JobModels:
    """They stay the same in each daemon that has the store in turn, whatever other jobs give their
    names to. With no `arguments`, they are those that the first daemon serves. It is picklable.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        directory: str,
        device: str,
        view_names: dict[str, str] | None = None,
    ) -> None:
        self._arguments = list(arguments)
        self._directory = directory
        self._device = device
        self._view_names = view_names or {}
        self._bindings: list[bytes] | None = None  # Until a daemon has had the models.

    def view_name(self, name: str) -> str:
        """What the daemon calls the model that this job calls `name`."""
        return self._view_names.get(name, name)

    def serve_flags(self) -> list[str]:
        """For a daemon that this job starts. Only the first may take names from other jobs."""
        if self._arguments and self._bindings is not None:
            return ["--no-models"]
        return [f"--model={argument}" for argument in self._arguments]

    def add_to(self, daemon: Transport, served: Sequence[str], deadline: float) -> None:
        """`served` are the models in the daemon's status."""

        def add(request: admin_pb2.AddModelRequest) -> admin_pb2.ModelBinding:
            reply = daemon.call(local_pb2.LocalRequest(add_model=request), PACKED, deadline)
            return reply.last.add_model.binding

        if self._bindings is None:
            self._keep([add(request) for request in self._first_requests(served)])
            return
        for binding in map(admin_pb2.ModelBinding.FromString, self._bindings):
            # A model that has been removed must not keep the job from its others.
            with contextlib.suppress(_errors.ViewError):
                add(admin_pb2.AddModelRequest(binding=binding))

    def _first_requests(self, served: Sequence[str]) -> list[admin_pb2.AddModelRequest]:
        if self._arguments:
            return [
                admin_pb2.AddModelRequest(
                    model=argument, working_directory=self._directory, device=self._device
                )
                for argument in self._arguments
            ]
        return [
            admin_pb2.AddModelRequest(
                binding=admin_pb2.ModelBinding(name=pinned.rpartition("@")[0]), device=self._device
            )
            for pinned in served
        ]

    def _keep(self, bindings: Sequence[admin_pb2.ModelBinding]) -> None:
        names = {binding.name: binding.view_name for binding in bindings}
        for argument, binding in zip(self._arguments, bindings):
            names[argument] = binding.view_name
            # Beside "enc@FINGERPRINT", the name alone is that of "enc=./a".
            if not argument.endswith(binding.fingerprint):
                names[binding.name] = binding.view_name
        if len(bindings) == 1:
            names[""] = bindings[0].view_name
        self._view_names = names
        self._bindings = [binding.SerializeToString() for binding in bindings]
