"""Makes a Parquet file for table_writer.cc.

It gets the columns' descriptions, and a note for the schema. Then, for each group of rows, it gets
their number and the four arrays of each column. It answers the note, and each group, with the
file's next bytes. A group of no rows ends the file.
"""

from __future__ import annotations

import array
import io
import itertools
import json
import sys
from typing import NamedTuple

import messages

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    sys.exit(f"Parquet needs pyarrow in {sys.executable} ({error})")


class Sink(io.BytesIO):
    def send(self) -> None:
        messages.send(self.getvalue())
        self.seek(0)
        self.truncate()


def list_of(item: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", item, nullable=False))


def split(items: pa.Array, lengths: list[int]) -> pa.Array:
    """Into lists, which are null where their length is negative."""
    ends = [0, *itertools.accumulate(max(length, 0) for length in lengths)]
    starts = [None if length < 0 else start for start, length in zip(ends, lengths)]
    lists = pa.ListArray.from_arrays(pa.array([*starts, ends[-1]], pa.int32()), items)
    return lists.view(list_of(items.type))


def read_counts(data: bytes) -> list[int]:
    return array.array("I", data).tolist()


def from_bytes(kind: pa.DataType, data: bytes) -> pa.Array:
    return pa.Array.from_buffers(kind, len(data) * 8 // kind.bit_width, [None, pa.py_buffer(data)])


class Column(NamedTuple):
    """As TableColumn."""

    name: str
    type: str
    width: int
    is_list: bool
    has_nulls: bool

    def field(self) -> pa.Field:
        item = pa.type_for_alias("string" if self.type == "text" else self.type)
        item = list_of(pa.float32()) if self.width else item
        return pa.field(self.name, list_of(item) if self.is_list else item, self.has_nulls)

    def make_items(self, values: bytes, text_sizes: bytes) -> pa.Array:
        if self.width:
            numbers = from_bytes(pa.float32(), values)
            return split(numbers, [self.width] * (len(numbers) // self.width))
        if self.type == "text":
            ends = array.array("i", [0, *itertools.accumulate(read_counts(text_sizes))])
            return pa.StringArray.from_buffers(
                len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(values)
            )
        if self.type == "bool":
            return from_bytes(pa.uint8(), values).cast(pa.bool_())
        return from_bytes(pa.type_for_alias(self.type), values)

    def receive(self, rows: int) -> pa.Array:
        values, text_sizes, lengths, nulls = (messages.receive() for _ in range(4))
        nulls = nulls or bytes(rows)
        if self.width and not self.is_list:
            numbers = from_bytes(pa.float32(), values)
            return split(numbers, [-1 if null else self.width for null in nulls])
        items = self.make_items(values, text_sizes)
        if self.is_list:
            counts = zip(nulls, read_counts(lengths))
            return split(items, [-1 if null else length for null, length in counts])
        if not any(nulls):
            return items
        kept = [None if null else row for row, null in enumerate(nulls)]
        return items.take(pa.array(kept, pa.int64()))


def main() -> None:
    columns = [Column(*each) for each in json.loads(messages.receive())]
    note = messages.receive()
    schema = pa.schema([column.field() for column in columns], {"embank": note} if note else None)
    sink = Sink()
    settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(sink, schema, **settings) as writer:
        while True:
            sink.send()
            rows = int(messages.receive())
            if not rows:
                break
            group = [column.receive(rows) for column in columns]
            writer.write_table(pa.Table.from_arrays(group, schema=schema))
    sink.send()
