"""Refusing what a later version of the daemon may send."""

from __future__ import annotations

from typing import Any, Iterator

from embank.worker.v1 import worker_pb2


def find_unknown(request: worker_pb2.EncodeRequest) -> str | None:
    """Describes a field or an enum's value that this version lacks, if the request has one."""
    # Every version of protobuf keeps unknown fields, but they have no common call that lists them.
    sent = request.SerializeToString()
    known = worker_pb2.EncodeRequest.FromString(sent)
    known.DiscardUnknownFields()
    if len(known.SerializeToString()) != len(sent):
        return "a field"
    parts = [request.load, *request.views]
    return next((each for part in parts for each in _unknown_values(part)), None)


def _unknown_values(message: Any) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.message_type is not None:
            yield from _unknown_values(value)
        elif field.enum_type is not None:
            for number in [value] if isinstance(value, int) else value:
                if number not in field.enum_type.values_by_number:
                    yield f"the value {number} of {field.name}"
