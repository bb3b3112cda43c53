"""Writes one table of a dataset, a row group at a time."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from harvester.postcrawl.export.selections.columns import Table
from harvester.system.disk import open_synced

_GROUP_SIZE = 24_000_000  # A row group is written when its rows take about this many bytes of memory.
_VALUE_SIZE = 32
_TYPES = {
    "text": pyarrow.string(),
    "integer": pyarrow.int64(),
    "boolean": pyarrow.bool_(),
    "time": pyarrow.timestamp("s", "UTC"),
}


class TableWriter(contextlib.ExitStack):
    def __init__(self, table: Table, folder: Path) -> None:
        super().__init__()
        self.count = 0
        self._rows: list[tuple[Any, ...]] = []
        self._size = 0
        fields = [
            pyarrow.field(name, _TYPES[kind], metadata={"description": meaning})
            for name, kind, meaning in table.columns
        ]
        self._schema = pyarrow.schema(fields, metadata={"description": table.meaning})
        file = self.enter_context(open_synced(folder / table.file, "xb"))
        self._writer = self.enter_context(parquet.ParquetWriter(file, self._schema, compression="zstd"))
        self.push(lambda error_type, *_: None if error_type else self._flush())

    def add(self, *row: object) -> None:
        """Take the values in the order of the table's columns. A time is in seconds."""
        self._rows.append(row)
        self.count += 1
        self._size += _VALUE_SIZE * len(row) + sum(len(value) for value in row if isinstance(value, str))
        if self._size >= _GROUP_SIZE:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pyarrow.table(list(zip(*self._rows, strict=True)), schema=self._schema))
            self._rows, self._size = [], 0
