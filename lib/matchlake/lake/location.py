"""A path or URI, readable and writable from Python on the driver and on the executors."""

import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from matchlake.lake.errors import UsageError
from matchlake.lake.spark.settings import given_settings


@dataclass(frozen=True)
class Location:
    uri: str
    filesystem: fs.FileSystem = field(compare=False, repr=False)
    path: str

    @classmethod
    def of(cls, given: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(given)
        remote = re.fullmatch(r"(?!file:)([a-z][a-z0-9]+)://([^/]*)(.*?)/*", text)
        if not remote:
            path = os.path.abspath(os.path.expanduser(re.sub(r"^file:(//)?", "", text)))
            return cls(f"file:{path}", fs.LocalFileSystem(), path)
        scheme, authority, path = remote.groups()
        if re.search(r":.*@", authority + path):
            raise UsageError("a URI must not hold credentials; give them in Spark's settings or the environment")
        if scheme in ("s3", "s3a"):
            return cls(f"{scheme}://{authority}{path}", _s3(authority), authority + path)
        try:
            filesystem, root = fs.FileSystem.from_uri(f"{scheme}://{authority}/")
        except (pa.ArrowException, OSError) as error:
            raise UsageError(f"cannot open {text}: {error}") from error
        return cls(f"{scheme}://{authority}{path}", filesystem, root.rstrip("/") + path)

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}", self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else self.uri

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0], self.filesystem, self.path.rpartition("/")[0])

    @property
    def is_local(self) -> bool:
        return self.uri.startswith("file:")

    @property
    def literal_uri(self) -> str:
        """The URI for Spark's file readers, which would take it as a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.uri)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != fs.FileType.NotFound

    def listing(self, recursive: bool = False) -> dict["Location", fs.FileInfo]:
        selector = fs.FileSelector(self.path or "/", allow_not_found=True, recursive=recursive)
        found = sorted(self.filesystem.get_file_info(selector), key=lambda info: info.path)
        return {self / info.path[len(self.path) + 1 :]: info for info in found}

    def read(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def create(self) -> pa.NativeFile:
        if not isinstance(self.filesystem, fs.S3FileSystem):  # S3 has no folders to make.
            self.filesystem.create_dir(self.parent.path or "/")
        return self.filesystem.open_output_stream(self.path, compression=None)

    def write(self, content: bytes) -> None:
        """Write so that no reader sees half: an object store does that itself, a disk needs a rename."""
        target = self.parent / f".{uuid.uuid4().hex}.tmp" if self.is_local else self
        with target.create() as stream:
            stream.write(content)
        if self.is_local:
            Path(target.path).replace(self.path)

    def delete(self) -> None:
        kind = self.info().type
        if kind == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
        elif kind == fs.FileType.File:
            self.filesystem.delete_file(self.path)


def _s3(bucket: str) -> fs.S3FileSystem:
    """The store that Spark's S3A connector reaches: its settings, else the AWS environment."""
    settings = given_settings()

    def setting(name: str) -> str | None:
        return settings.get(f"spark.hadoop.fs.s3a.bucket.{bucket}.{name}", settings.get(f"spark.hadoop.fs.s3a.{name}"))

    return fs.S3FileSystem(
        access_key=setting("access.key"),
        secret_key=setting("secret.key"),
        session_token=setting("session.token"),
        region=setting("endpoint.region") or os.environ.get("AWS_REGION"),
        endpoint_override=setting("endpoint") or os.environ.get("AWS_ENDPOINT_URL"),
        scheme="http" if setting("connection.ssl.enabled") == "false" else None,
    )
