"""An S3 bucket, as pyarrow, delta-rs and Hadoop's S3A connector each need it described."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
from deltalake.fs import DeltaStorageHandler
from pyarrow import fs

from matchlake.lake.stores.store import delete_from

# S3A's names for the kinds of server-side encryption, and S3's own.
ENCRYPTIONS = {"AES256": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse"}
UPLOAD_CHUNK_BYTES = 2**20


class Keys(NamedTuple):
    access_key: str
    secret_key: str
    token: str | None = None

    def __repr__(self) -> str:
        return "Keys(***)"


@dataclass(frozen=True)
class Bucket:
    name: str
    region: str
    # None for AWS itself.
    endpoint: str | None = None
    is_path_style: bool = False
    # Keys, or a function that renews a role's. With None, each host uses the role that it runs under.
    credentials: Keys | Callable[[], Keys] | None = field(default=None, repr=False)
    is_anonymous: bool = False
    # One of ENCRYPTIONS, and its KMS key.
    encryption: str | None = None
    encryption_key: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """An executor has neither the driver's profile nor its token file, so it gets the keys of the moment."""
        return vars(self) | {"credentials": self.keys()}

    def keys(self) -> Keys | None:
        return self.credentials() if callable(self.credentials) else self.credentials

    @property
    def filesystem(self) -> fs.FileSystem:
        return _filesystem(self.keys(), self.is_anonymous, self.region, self.endpoint, self.is_path_style)

    def open_output(self, path: str) -> pa.NativeFile:
        if not self.encryption:
            return self.filesystem.open_output_stream(path, compression=None)
        stream = self._encrypting_client().open_output_stream(path.removeprefix(f"{self.name}/"))
        return pa.PythonFile(_Upload(stream), mode="w")

    def delete(self, path: str, is_folder: bool) -> None:
        if self.encryption:  # After a delete, pyarrow writes a marker for the parent folder.
            delete_from(self._encrypting_client(), path.removeprefix(f"{self.name}/"), is_folder)
        else:
            delete_from(self.filesystem, path, is_folder)

    def storage_options(self) -> dict[str, str]:
        options = {"AWS_REGION": self.region, "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": str(not self.is_path_style).lower()}
        if self.endpoint:
            # delta-rs takes a virtual-hosted endpoint with the bucket's name already in it.
            endpoint = self.endpoint if self.is_path_style else self.endpoint.replace("://", f"://{self.name}.")
            options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
        if keys := self.keys():
            options |= {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
            if keys.token:
                options["AWS_SESSION_TOKEN"] = keys.token
        if self.is_anonymous:
            options["AWS_SKIP_SIGNATURE"] = "true"
        if self.encryption:
            options["aws_server_side_encryption"] = ENCRYPTIONS[self.encryption]
            if self.encryption_key:
                options["aws_sse_kms_key_id"] = self.encryption_key
        return options

    def spark_settings(self) -> dict[str, str]:
        """For this bucket alone. Spark passes its Hadoop settings on to the executors."""
        settings = {"endpoint.region": self.region, "path.style.access": str(self.is_path_style).lower()}
        if self.endpoint:
            settings["endpoint"] = self.endpoint
        if keys := self.keys():
            provider = "TemporaryAWSCredentialsProvider" if keys.token else "SimpleAWSCredentialsProvider"
            settings["aws.credentials.provider"] = f"org.apache.hadoop.fs.s3a.{provider}"
            settings |= {"access.key": keys.access_key, "secret.key": keys.secret_key}
            if keys.token:
                settings["session.token"] = keys.token
        return {f"spark.hadoop.fs.s3a.bucket.{self.name}.{name}": value for name, value in settings.items()}

    def _encrypting_client(self) -> DeltaStorageHandler:
        """pyarrow's S3 client cannot ask for encryption; that of delta-rs can."""
        return DeltaStorageHandler(f"s3://{self.name}", self.storage_options())


class _Upload(io.RawIOBase):
    """An upload by delta-rs. Its stream takes only bytes, which pyarrow gives it only out of a buffer of its own."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream = pa.BufferedOutputStream(stream, 2 * UPLOAD_CHUNK_BYTES)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        for start in range(0, len(data), UPLOAD_CHUNK_BYTES):
            self._stream.write(data[start : start + UPLOAD_CHUNK_BYTES])
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


@lru_cache(maxsize=16)
def _filesystem(
    keys: Keys | None, is_anonymous: bool, region: str, endpoint: str | None, is_path_style: bool
) -> fs.S3FileSystem:
    access_key, secret_key, token = keys or (None, None, None)
    return fs.S3FileSystem(
        access_key=access_key,
        secret_key=secret_key,
        session_token=token,
        anonymous=is_anonymous,
        region=region,
        endpoint_override=endpoint,
        force_virtual_addressing=not is_path_style,
    )
