"""Parquet files."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pdl_core.data.reading.content import check_bytes, check_shape
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError

PARQUET_SIGNATURE = b"PAR1"


def read_parquet(content: bytes, options: ReadOptions) -> RawTable:
    """Read a Parquet file. An index with a name becomes a column."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        layout = file.metadata
        check_shape(layout.num_rows, layout.num_columns)
        sizes = (layout.row_group(i).total_byte_size for i in range(layout.num_row_groups))
        check_bytes(sum(sizes), " after decompression")
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged ({' '.join(str(error).split())})") from None
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    if frame.empty:
        raise InputError("the table has no rows")
    frame = frame.set_axis([" ".join(str(name).split()) for name in frame], axis=1)
    if frame.columns.has_duplicates:
        raise InputError(
            f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}; rename one"
        )
    return RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), options=options)
