"""Makes a Parquet file for writer.cc.

It gets the width of a row, and whether an input has a list of rows. Then, for each group of inputs,
it gets their numbers of rows (-1 for null) and their values. It answers the first message, and
each group, with the file's next bytes. A group of no inputs ends the file.
"""

from __future__ import annotations

import array
import io
import itertools
import json
import sys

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


def make_group(width: int, has_rows: bool, lengths: list[int], data: bytes) -> list[pa.Array]:
    values = pa.Array.from_buffers(pa.float32(), len(data) // 4, [None, pa.py_buffer(data)])
    if not has_rows:
        return [split(values, [length * width for length in lengths])]
    rows = split(values, [width] * (len(values) // width))
    return [split(rows, lengths), pa.array([max(length, 0) for length in lengths], pa.int64())]


def main() -> None:
    width, has_rows = json.loads(messages.receive())
    row = list_of(pa.float32())
    length = pa.field("length", pa.int64(), nullable=False)
    schema = pa.schema([("values", list_of(row)), length] if has_rows else [("values", row)])
    sink = Sink()
    settings = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(sink, schema, **settings) as writer:
        while True:
            sink.send()
            lengths = array.array("i", messages.receive()).tolist()
            data = messages.receive()
            if not lengths:
                break
            group = make_group(width, has_rows, lengths, data)
            writer.write_table(pa.Table.from_arrays(group, schema=schema))
    sink.send()
