"""What an ingest is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from matchlake.intake.files.sources import Source
from matchlake.quality.suites import Suite


@dataclass(frozen=True)
class Request:
    dataset: str
    sources: Sequence[Source]
    suite: Suite
    # A record takes the place of the stored one with its id, where the two differ.
    replace: bool = False
    # The records were rejected before. That most still are is no sign of a wrong file.
    is_retry: bool = False
    # In a retry: the `meant_for` of the format that rejected them.
    meant_for: str | None = None
    # These are only the files that are new or changed, so it is no mistake if none of them holds records.
    may_hold_nothing: bool = False
    # Read on past a file that is refused, and name all such files in a `FilesRefused`.
    names_refused_files: bool = False
