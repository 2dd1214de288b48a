"""Reads Parquet files for reader.cc, one after another.

It gets a path, and sends the number of rows and the names of the columns. It then gets the names of
the columns for an input, and of those for other fields. It answers each "next" with their cells in
the next rows, or with nothing at the end, until it gets "close". A cell is a text (T), a list of
cells (L), or words for what else it is (X). A field may also be a number (N), a bool (B) or
null (0).
"""

from __future__ import annotations

import itertools
import json
import sys
from typing import Iterator

import messages

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    sys.exit(f"Parquet needs pyarrow in {sys.executable} ({error})")


def cell(tag: bytes, content: bytes) -> bytes:
    return tag + len(content).to_bytes(4, "little") + content


def read_texts(values: pa.Array) -> list[bytes | str]:
    """Each text undecoded, since reader.cc judges its UTF-8. For any other value, its type."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = str(values.type).partition("<")[0]
    if kind.replace("large_", "").replace("_view", "") not in ("string", "binary"):
        return [kind if is_valid else "null" for is_valid in values.is_valid().to_pylist()]
    return ["null" if text is None else text for text in values.cast("large_binary").to_pylist()]


def text_cell(text: bytes | str) -> bytes:
    if isinstance(text, bytes):
        return cell(b"T", text)
    return cell(b"X", (text if text == "null" else f"of the type {text}").encode())


def list_cell(items: list[bytes | str]) -> bytes:
    for item in items:
        if isinstance(item, str):
            return cell(b"X", f"a list with {item}".encode())
    return cell(b"L", b"".join(map(text_cell, items)))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType))


def read_cells(column: pa.Array) -> list[bytes]:
    if not is_list(column.type):
        return [text_cell(text) for text in read_texts(column)]
    items = iter(read_texts(column.flatten()))
    return [
        list_cell(list(itertools.islice(items, len(row)))) if row.is_valid else text_cell("null")
        for row in column
    ]


def read_values(values: pa.Array) -> list[bytes]:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_floating(kind):
        # By way of text, float32's 0.1 would become another number.
        numbers = values.to_numpy(zero_copy_only=False).tolist()
        tag, texts = b"N", [repr(each).encode() if each == each else None for each in numbers]
    elif pa.types.is_nested(kind):
        return [cell(b"X", f"of the type {str(kind).partition('<')[0]}".encode())] * len(values)
    else:
        tag = b"B" if pa.types.is_boolean(kind) else b"N" if pa.types.is_integer(kind) else b"T"
        is_text = "string" in str(kind) or "binary" in str(kind)
        texts = (values if is_text else values.cast("string")).cast("large_binary").to_pylist()
    return [cell(b"0", b"") if text is None else cell(tag, text) for text in texts]


def read_fields(column: pa.Array) -> list[bytes]:
    if not is_list(column.type):
        return read_values(column)
    items = iter(read_values(column.flatten()))
    return [
        cell(b"L", b"".join(itertools.islice(items, len(row)))) if row.is_valid else cell(b"0", b"")
        for row in column
    ]


def read_rows(file: pq.ParquetFile, inputs: list[str], fields: list[str]) -> Iterator[bytes]:
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(256, [group], sorted({*inputs, *fields}), use_threads=False):
            columns = [read_cells(batch.column(name)) for name in inputs]
            columns += [read_fields(batch.column(name)) for name in fields]
            yield b"".join(itertools.chain.from_iterable(zip(*columns)))


def answer_until_closed(path: bytes) -> None:
    # Opened here, since pyarrow would take some names for addresses.
    with open(path, "rb") as source:
        # A page at a time, and not a whole group of rows.
        file = pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
        messages.send(json.dumps([file.metadata.num_rows, file.schema_arrow.names]).encode())
        rows = filter(None, read_rows(file, *json.loads(messages.receive())))
        while messages.receive() == b"next":
            messages.send(next(rows, b""))


def main() -> None:
    try:
        while True:
            answer_until_closed(messages.receive())
    except (OSError, pa.ArrowException) as error:
        sys.exit(" ".join(str(error).split()))
