"""Reads the TOML files that users write."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from matchlake.lake.errors import UsageError
from matchlake.lake.location import Location

Count = Annotated[int, msgspec.Meta(ge=1)]


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A table of such a file. A mistyped setting is an error."""


def read(file: Location) -> dict[str, Any]:
    with _explained(file):
        return msgspec.toml.decode(file.read().decode("utf-8-sig"))


def convert(content: dict[str, Any], kind: Any, file: object) -> Any:
    """The content as this kind of section. `file` is what an error is to name."""
    with _explained(file):
        return msgspec.convert(content, kind)


@contextlib.contextmanager
def _explained(file: object) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, UnicodeError) as error:
        problem = str(error).replace("Object contains unknown field", "unknown setting").replace("$.", "")
        raise UsageError(f"{file}: {problem}") from error
