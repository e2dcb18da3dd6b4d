"""Usage: die_at.py POINT COMMAND... Runs the command, and kills its own process group with -9 at that point.

A point is one of:
    a table's name          just before a commit to it
    a file's name           just before it is written
    spark:TABLE             once Spark has begun a data file in that table's folder, and before it commits
"""

import os
import signal
import sys
import threading
from pathlib import Path

from matchlake.command import cli
from matchlake.lake.location import Location
from matchlake.lake.tables import writer
from matchlake.lake.tables.writer import TableWriter


def die():
    os.killpg(0, signal.SIGKILL)


def guarded(function, name_of):
    def call(*arguments):
        if name_of(*arguments) == POINT:
            die()
        return function(*arguments)

    return call


def die_when_spark_writes(table):
    """Spark alone writes into a folder for each partition."""
    folder = Path(sys.argv[sys.argv.index("--lake") + 1], *table.split("."))
    before = set(folder.glob("dataset=*/*.parquet"))
    while set(folder.glob("dataset=*/*.parquet")) == before:
        threading.Event().wait(0.002)
    die()


if __name__ == "__main__":
    POINT = sys.argv.pop(1)
    if POINT.startswith("spark:"):
        writer.MAX_BYTES_MERGED_ON_DRIVER = 0
        threading.Thread(target=die_when_spark_writes, args=[POINT.removeprefix("spark:")], daemon=True).start()
    for method in ("_create_with", "_commit"):
        setattr(TableWriter, method, guarded(getattr(TableWriter, method), lambda own, *_: own.table.name))
    Location.write = guarded(Location.write, lambda location, _: location.name)
    cli.main()
