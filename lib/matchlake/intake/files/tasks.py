"""From input files to evenly sized tasks."""

import math
from collections.abc import Sequence

from matchlake.intake.files.sources import ARCHIVE_KINDS, JSON_KINDS, MIB, FileSplit, Source

TASKS_PER_SLOT = 4
MIN_TASK_BYTES = 8 * MIB
MAX_TASK_BYTES = 256 * MIB
# Opening a file takes as long as reading this many bytes.
OPEN_COST_BYTES = 65536
ASSUMED_COMPRESSION_RATIO = 30


def plan_tasks(sources: Sequence[Source], parallelism: int) -> list[list[FileSplit]]:
    """The splits that each task reads. Large files are split where their kind allows, and small ones share a task."""
    total_cost = sum(_cost(FileSplit(source)) for source in sources)
    even_share = int(total_cost / (TASKS_PER_SLOT * parallelism))
    task_bytes = min(max(even_share, MIN_TASK_BYTES), MAX_TASK_BYTES)
    splits = [split for source in sources for split in _split(source, task_bytes, parallelism)]
    return _pack(splits, task_bytes)


def _cost(split: FileSplit) -> float:
    """About how much work it is to read, in bytes of text."""
    source = split.source
    size = (min(split.end, source.size) - split.start) / split.step
    if source.compression or source.kind in ("zip", "hdtreplay", "parquet", "delta", "records"):
        size *= ASSUMED_COMPRESSION_RATIO
    return OPEN_COST_BYTES + size


def _split(source: Source, task_bytes: int, parallelism: int) -> list[FileSplit]:
    split_count = math.ceil((_cost(FileSplit(source)) - OPEN_COST_BYTES) / task_bytes)
    if split_count <= 1:
        return [FileSplit(source)]
    if source.kind in JSON_KINDS and not source.compression:
        split_bytes = math.ceil(source.size / split_count)
        return [FileSplit(source, start, start + split_bytes) for start in range(0, source.size, split_bytes)]
    if source.kind in (*ARCHIVE_KINDS, "parquet", "csv"):
        step = min(split_count, parallelism)  # No more, since each task passes over the whole of a tar or a CSV.
        return [FileSplit(source, first=first, step=step) for first in range(step)]
    return [FileSplit(source)]


def _pack(splits: list[FileSplit], task_bytes: int) -> list[list[FileSplit]]:
    """Fill one task after another, keeping the splits in order."""
    tasks: list[list[FileSplit]] = []
    room = 0.0
    for split in splits:
        cost = _cost(split)
        if cost > room:
            tasks.append([])
            room = task_bytes
        tasks[-1].append(split)
        room -= cost
    return tasks
