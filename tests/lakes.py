"""Looking into a lake with delta-rs, which shares no code with the writer."""

from deltalake import DeltaTable

from matchlake.lake.store import Store


def table(lake, name, **options):
    root = str(lake.root if isinstance(lake, Store) else lake).replace("s3a://", "s3://")
    return DeltaTable(f"{root}/{name.replace('.', '/')}", storage_options=options or None).to_pyarrow_table(
        engine="datafusion"
    )


def rows(lake, name, /, **equal):
    return [row for row in table(lake, name).to_pylist() if all(row[key] == value for key, value in equal.items())]


def column(lake, name, key, **equal):
    return sorted(row[key] for row in rows(lake, name, **equal))
