"""Usage: die_at.py POINT COMMAND... Runs the command, and kills its own process group with -9 at that point.

A point is a table's name, for just before a commit to it, or the name of a file that is about to be written.
"""

import os
import signal
import sys

from matchlake.command import cli
from matchlake.lake import parts
from matchlake.lake.location import Location

POINT = sys.argv.pop(1)


def guarded(function, name_of):
    def call(*arguments):
        if name_of(*arguments) == POINT:
            os.killpg(0, signal.SIGKILL)
        return function(*arguments)

    return call


if __name__ == "__main__":
    parts.commit = guarded(parts.commit, lambda spark, folder, table, *_: table.name)
    Location.write = guarded(Location.write, lambda location, _: location.name)
    cli.main()
