"""A Parquet file as chunks. Its rows are numbered from 1, in place of lines."""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from toprung.files.sheets import CHUNK_ROWS, Chunk
from toprung.model.errors import Invalid
from toprung.services import check_installed

check_installed("parquet", "pyarrow")

import pyarrow as pa  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402


def chunks(path: Path) -> Iterator[Chunk]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            done = 0
            for batch in file.iter_batches(CHUNK_ROWS):
                rows = range(done + 1, (done := done + batch.num_rows) + 1)
                yield Chunk(batch.schema.names, partial(_cells, batch), rows, [], done / file.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        raise Invalid(f"cannot read {path} as Parquet: {error}") from None


def _cells(batch: Any, index: int) -> list[Any]:
    """Times go by way of text, which is quicker. So do floats, for the shortest decimal that means each."""
    column = batch.column(index)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    if pa.types.is_floating(column.type):
        return [text and Decimal(text) for text in column.cast(pa.string()).to_pylist()]
    is_time = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type) or pa.types.is_time(column.type)
    return list((column.cast(pa.string()) if is_time else column).to_pylist(maps_as_pydicts="strict"))
