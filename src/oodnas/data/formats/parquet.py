"""Parquet, with the sides in columns of their own or in a `translation` struct."""

from collections.abc import Iterator
from typing import Any

from oodnas.data.formats.fields import Wanted
from oodnas.data.formats.records import read_records
from oodnas.data.messages import excerpt
from oodnas.data.streams import InputFile
from oodnas.data.text import Pair
from oodnas.errors import DataError

_BATCH = 8  # rows; a file can repeat one long string in every row at no cost
_BYTES_PER_VALUE = 8  # the least that a value counts for, so that a billion empty rows are a bomb too


def read_parquet(file: InputFile, wanted: Wanted) -> Iterator[Pair]:
    return read_records(enumerate(_records(file), 1), wanted, file, "row")


def _records(file: InputFile) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise DataError(f"{file} is Parquet, which needs pyarrow. Run: pip install pyarrow") from None

    try:
        with file.open_seekable() as stream, ParquetFile(stream, pre_buffer=False) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            chunks = (group.column(place) for group in groups for place in range(group.num_columns))
            file.check_expansion(sum(c.total_uncompressed_size + _BYTES_PER_VALUE * c.num_values for c in chunks))
            size = 0
            for batch in table.iter_batches(_BATCH, use_threads=False):
                file.check_expansion(size := size + batch.nbytes)
                for row in batch.to_pylist(maps_as_pydicts="strict"):
                    yield {key: str(value) if type(value) is int else value for key, value in row.items()}
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise DataError(f"{file} is not a whole Parquet file ({excerpt(error, 200)}). Get a fresh copy.") from error
