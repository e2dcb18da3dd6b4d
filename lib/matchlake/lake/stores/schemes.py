"""The URI schemes that matchlake can use, and the store behind each."""

from collections.abc import Callable

import pyarrow as pa
from pyarrow import fs

from matchlake.lake.errors import UsageError
from matchlake.lake.spark.settings import hadoop_settings
from matchlake.lake.stores.store import PlainStore, Store

# Hadoop's settings that hold credentials for Google's and Azure's stores.
HADOOP_CREDENTIALS = {
    "gs": (
        "fs.gs.auth.service.account.json",
        "fs.gs.auth.service.account.private",
        "google.cloud.auth.service.account.json",
    ),
    "abfss": ("fs.azure.account.key", "fs.azure.account.oauth", "fs.azure.sas"),
}


def _s3(scheme: str, bucket: str) -> tuple[Store, str]:
    from matchlake.lake.stores.s3_settings import bucket_named

    return bucket_named(bucket), bucket


def _by_environment(scheme: str, authority: str) -> tuple[Store, str]:
    for name in hadoop_settings():
        if name.startswith(HADOOP_CREDENTIALS.get(scheme, ())):
            raise UsageError(
                f"{name} cannot be honoured outside Hadoop; give the credentials in every host's environment"
            )
    try:
        filesystem, root = fs.FileSystem.from_uri(f"{scheme}://{authority}/")
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"cannot open {scheme}://{authority}: {error}") from error
    return PlainStore(filesystem), root.rstrip("/")


# Each takes a scheme and an authority, and gives the store and the authority's path within it.
SCHEMES: dict[str, Callable[[str, str], tuple[Store, str]]] = {
    "s3": _s3,
    "s3a": _s3,
    "gs": _by_environment,
    "abfss": _by_environment,
    "hdfs": _by_environment,
}
