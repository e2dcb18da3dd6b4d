"""Reading nested Arrow columns into numpy.

On one snapshot, a call of Arrow's kernels costs more than its work, so these do without where there are no nulls.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Columns = dict[str, np.ndarray]


def nested_column(rows: pa.Table, name: str, *fields: str) -> pa.Array:
    """A column, or a field inside it: `nested_column(rows, "player", "hero", "hp")`."""
    chunks = rows[name]
    column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()  # That would copy even one.
    for field in fields:
        column = field_of(column, field)
    return column


def field_of(structs: pa.StructArray, name: str) -> pa.Array:
    """Null where the struct is."""
    return pc.struct_field(structs, name) if structs.null_count else structs.field(name)


def lengths_of(lists: pa.ListArray) -> np.ndarray:
    """Zero for a null."""
    if lists.null_count:
        return to_integers(lists.value_lengths())
    offsets = lists.offsets.to_numpy()
    return np.subtract(offsets[1:], offsets[:-1], dtype=np.int64)


def parent_indices(lists: pa.ListArray) -> np.ndarray:
    """For each element of the flattened lists, the row that it came from."""
    return np.arange(len(lists)).repeat(lengths_of(lists))


def to_integers(values: pa.Array) -> np.ndarray:
    """The values as int64. A null becomes zero: after ingest, only optional values can be null."""
    if not values.null_count:
        return values.to_numpy(zero_copy_only=False).astype(np.int64)
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    return values.cast(pa.int64()).fill_null(0).to_numpy()


def to_matrix(batch: pa.RecordBatch) -> np.ndarray:
    """Numeric columns as one row-major float32 matrix."""
    columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
    return np.ascontiguousarray(np.array(columns, np.float32).T)


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end: starts [5, 20] and lengths [2, 1] give [5, 6, 20]."""
    output_starts = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - output_starts, lengths)
