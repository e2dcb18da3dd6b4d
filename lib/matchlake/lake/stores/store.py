"""What the three libraries that touch files need to know of a store: pyarrow, delta-rs and Spark's Hadoop."""

from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
from pyarrow import fs


class Store(Protocol):
    """It is made on the driver, and reaches the executors inside the tasks that use it."""

    @property
    def filesystem(self) -> fs.FileSystem: ...

    def open_output(self, path: str) -> pa.NativeFile: ...

    def delete(self, path: str, is_folder: bool) -> None: ...

    def storage_options(self) -> dict[str, str]:
        """For delta-rs."""

    def spark_settings(self) -> dict[str, str]:
        """For a Spark session that matchlake starts."""


@dataclass(frozen=True)
class PlainStore:
    """A store that needs no settings: the disk, or one whose credentials each library finds in its environment."""

    filesystem: fs.FileSystem = field(default_factory=fs.LocalFileSystem)

    def open_output(self, path: str) -> pa.NativeFile:
        self.filesystem.create_dir(path.rpartition("/")[0] or "/")
        return self.filesystem.open_output_stream(path, compression=None)

    def delete(self, path: str, is_folder: bool) -> None:
        delete_from(self.filesystem, path, is_folder)

    def storage_options(self) -> dict[str, str]:
        return {}

    def spark_settings(self) -> dict[str, str]:
        return {}


def delete_from(filesystem: fs.FileSystem | fs.FileSystemHandler, path: str, is_folder: bool) -> None:
    if is_folder:
        filesystem.delete_dir(path)
    else:
        filesystem.delete_file(path)
