"""The names that a dataset may have."""

from matchlake.lake.errors import UsageError

MAX_NAME_BYTES = 80
# Spark takes a partition of this name for one whose value is null.
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def check_dataset_name(name: str) -> None:
    if not name or name != name.strip() or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise UsageError(
            f"a dataset's name is 1 to {MAX_NAME_BYTES} bytes of printable text, with no space at either end"
        )
    if name == NULL_PARTITION:
        raise UsageError(f"Spark reserves the name {NULL_PARTITION} for rows that have no dataset; choose another")
