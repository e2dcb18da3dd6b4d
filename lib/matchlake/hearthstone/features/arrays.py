"""Reading nested Arrow columns into numpy."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Columns = dict[str, np.ndarray]


def nested_column(rows: pa.Table, name: str, *fields: str) -> pa.Array:
    """A column, or a field inside it: `nested_column(rows, "player", "hero", "hp")`."""
    column = rows[name].combine_chunks()
    if not fields:
        return column
    return pc.struct_field(column, list(fields))


def parent_indices(lists: pa.ListArray) -> np.ndarray:
    """For each element of the flattened lists, the row that it came from."""
    return np.repeat(np.arange(len(lists)), to_integers(lists.value_lengths()))


def to_integers(values: pa.Array) -> np.ndarray:
    """The values as int64. A null becomes zero: after ingest, only optional values can be null."""
    return values.cast(pa.int64()).fill_null(0).to_numpy()


def to_matrix(batch: pa.RecordBatch) -> np.ndarray:
    """Numeric columns as one row-major float32 matrix."""
    columns = [column.to_numpy(zero_copy_only=False) for column in batch.columns]
    return np.ascontiguousarray(np.array(columns, np.float32).T)


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end: starts [5, 20] and lengths [2, 1] give [5, 6, 20]."""
    output_starts = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - output_starts, lengths)
