"""Looking into a lake past matchlake's own reader, and editing it as a user would."""

import tarfile
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable

from matchlake.lake.folder import LakeFolder


def delta(lake, name, **options):
    root = str(lake.root if isinstance(lake, LakeFolder) else lake).replace("s3a://", "s3://")
    return DeltaTable(f"{root}/{name.replace('.', '/')}", storage_options=options or None)


def table(lake, name, **options):
    return delta(lake, name, **options).to_pyarrow_table(engine="datafusion")


def rows(lake, name, /, **equal):
    return [row for row in table(lake, name).to_pylist() if all(row[key] == value for key, value in equal.items())]


def column(lake, name, key, /, **equal):
    return sorted(row[key] for row in rows(lake, name, **equal))


def files_with(lake, text):
    """The lake's files that hold this text. Those of the `ops` tables are unpacked first."""

    def content(file):
        is_packed = file.suffix == ".parquet" and file.parents[1].name == "ops"
        return repr(pq.read_table(file).to_pylist()).encode() if is_packed else file.read_bytes()

    return [file for file in Path(lake.root.path).rglob("*") if file.is_file() and text.encode() in content(file)]


def edit(lake, name, *statements):
    """Run plain Spark SQL on a table, for which each statement has `{}`."""
    for statement in statements:
        lake.spark.sql(statement.format(f"delta.`{lake.root}/{name.replace('.', '/')}`"))


def released(folder, lake_format=1):
    """Unpack the lake that a release wrote, with its pipeline's files; see released/write_lake.py."""
    with tarfile.open(Path(__file__).parent / f"released/format-{lake_format}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "lake"
