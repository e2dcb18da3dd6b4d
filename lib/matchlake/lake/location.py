"""A path or URI, readable and writable from Python on the driver and on the executors."""

import json
import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from matchlake.lake.errors import UsageError
from matchlake.lake.stores.schemes import SCHEMES
from matchlake.lake.stores.store import PlainStore, Store

# A scheme has two letters or more: one is a drive's.
URI = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+):(?=/)(//(?P<authority>[^/]*))?(?P<path>.*?)/*", re.I | re.DOTALL)


@dataclass(frozen=True)
class Location:
    uri: str
    store: Store = field(compare=False, repr=False)
    # Within the store's filesystem.
    path: str

    @classmethod
    def of(cls, given: "str | os.PathLike[str]") -> "Location":
        """Call it on the driver, where the user's settings are."""
        text = os.fspath(given)
        uri = URI.fullmatch(text)
        if not uri:
            return cls._on_disk(text.removeprefix("file:"))
        scheme, authority, path = uri["scheme"].lower(), uri["authority"] or "", uri["path"]
        if re.search(r":.*@", authority + path):
            raise UsageError("a URI must not hold credentials; give them in Spark's settings or the environment")
        if scheme == "file":
            if authority not in ("", "localhost"):
                raise UsageError(f"{text} names another host; write a path, or file:///PATH")
            return cls._on_disk(path or "/")
        if scheme not in SCHEMES:
            supported = ", ".join(f"{name}://" for name in SCHEMES)
            raise UsageError(f"cannot use {text}: {scheme}: is not supported; give a path, or one of {supported}")
        if not authority:
            raise UsageError(f"{text} names no bucket or host; write {scheme}://NAME{path}")
        store, root = SCHEMES[scheme](scheme, authority)
        return cls(f"{scheme}://{authority}{path}", store, root + path)

    @classmethod
    def of_file(cls, given: "str | os.PathLike[str]") -> "Location":
        """The location of a file that must exist."""
        location = cls.of(given)
        if not location.info().is_file:
            raise UsageError(f"{location} is not a file")
        return location

    @classmethod
    def _on_disk(cls, path: str) -> "Location":
        absolute = os.path.abspath(os.path.expanduser(path))
        return cls(f"file:{absolute}", PlainStore(), absolute)

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}", self.store, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else self.uri

    @property
    def filesystem(self) -> fs.FileSystem:
        return self.store.filesystem

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0], self.store, self.path.rpartition("/")[0])

    @property
    def is_local(self) -> bool:
        return self.uri.startswith("file:")

    @property
    def is_on_s3(self) -> bool:
        return self.uri.startswith("s3")

    @property
    def delta_uri(self) -> str:
        """For delta-rs, which decodes a URI but takes a local path as it is."""
        return self.path if self.is_local else quote(self.uri, safe=":/@")

    @property
    def spark_uri(self) -> str:
        """Hadoop knows S3 as s3a."""
        return re.sub(r"^s3:", "s3a:", self.uri)

    @property
    def spark_glob(self) -> str:
        """A glob that matches this location alone, since Spark's file readers take every path for one."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.spark_uri)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != fs.FileType.NotFound

    def listing(self, recursive: bool = False) -> dict["Location", fs.FileInfo]:
        selector = fs.FileSelector(self.path or "/", allow_not_found=True, recursive=recursive)
        entries = sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)
        return {self / info.path[len(self.path) + 1 :]: info for info in entries}

    def read(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def read_note(self) -> dict[str, Any]:
        """A JSON object that matchlake keeps for itself. It is empty if the file is missing or damaged."""
        if not self.info().is_file:
            return {}
        try:
            note = json.loads(self.read())
        except ValueError:
            return {}
        return note if isinstance(note, dict) else {}

    def write_note(self, note: dict[str, Any]) -> None:
        self.write(json.dumps(note).encode())

    def create(self) -> pa.NativeFile:
        return self.store.open_output(self.path)

    def write(self, content: bytes) -> None:
        """Write so that no reader sees half: an object store does that itself, a disk needs a rename."""
        target = self.parent / f".{uuid.uuid4().hex}.tmp" if self.is_local else self
        with target.create() as stream:
            stream.write(content)
        if self.is_local:
            Path(target.path).replace(self.path)

    def delete(self) -> None:
        kind = self.info().type
        if kind != fs.FileType.NotFound:
            self.store.delete(self.path, is_folder=kind == fs.FileType.Directory)


def cache_folder() -> Location:
    """For what only saves time, and serves any lake."""
    return Location.of(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "matchlake"
