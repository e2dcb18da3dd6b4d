"""A lake as plain files: all that can be learnt of it without starting Spark."""

import json
import os

from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.location import Location
from matchlake.lake.schema import Table

FORMAT_VERSION = 1


class Store:
    def __init__(self, uri: "str | os.PathLike[str] | None" = None) -> None:
        self.root = Location.of(uri or os.environ.get("MATCHLAKE_LAKE") or "lake")
        self.marker = self.root / "_matchlake.json"
        if self.marker.exists() and (found := json.loads(self.marker.read())["format_version"]) > FORMAT_VERSION:
            raise MatchlakeError(
                f"{self.root} has lake format {found}, and this matchlake reads up to {FORMAT_VERSION}; "
                "upgrade matchlake"
            )

    def require_existing(self) -> None:
        """For commands that would otherwise answer a mistyped path with empty tables."""
        if not self.marker.exists():
            raise UsageError(f"there is no lake at {self.root}; check --lake, or start one with an ingest")

    def folder(self, table: Table) -> Location:
        return self.root / table.name.replace(".", "/")

    def version(self, table: Table) -> int:
        """The table's newest Delta version, or -1 before its first commit."""
        names = [file.name for file in (self.folder(table) / "_delta_log").listing()]
        return max((int(name[:20]) for name in names if name[20:] == ".json" and name[:20].isdigit()), default=-1)
