"""How a model records a user's features, and makes sure that they still are what it was trained on."""

import io
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from matchlake.hearthstone.features import extraction
from matchlake.hearthstone.features.own import OwnFeature
from matchlake.lake.errors import UsageError
from matchlake.lake.models.registry import StoredModel, pack, unpack
from matchlake.lake.plugins import Plugins

FEATURES_FILE = "own_features.json"
# Some training snapshots, without ids or results; and each feature's values for them.
EXAMPLES_FILE = "own_examples.parquet"
VALUES_FILE = "own_values.npz"


def files(features: Sequence[OwnFeature], examples: pa.Table) -> dict[str, bytes]:
    """What `load` reads, by file name."""
    if not features:
        return {}
    snapshots = extraction.with_built_in_features(examples)
    values: dict[str, np.ndarray] = {f"of_{feature.part.name}": feature.values(snapshots) for feature in features}
    entries = [vars(feature) | {"part": feature.part.record} for feature in features]
    parquet = io.BytesIO()
    pq.write_table(examples, parquet)
    return {FEATURES_FILE: json.dumps(entries).encode(), EXAMPLES_FILE: parquet.getvalue(), VALUES_FILE: pack(values)}


def load(stored: StoredModel, plugins: Plugins) -> list[OwnFeature]:
    """It is the values that are compared, so she is free to tidy the code."""
    if not any(need["kind"] == "feature" for need in stored.needs):
        return []
    entries = json.loads((stored.folder / FEATURES_FILE).read())
    features = [OwnFeature(**entry | {"part": plugins.needed(entry["part"], stored.id)}) for entry in entries]
    examples = pq.ParquetFile(pa.BufferReader((stored.folder / EXAMPLES_FILE).read())).read()
    values = unpack((stored.folder / VALUES_FILE).read())
    for feature in features:
        if column := feature.differing_column(examples, values[f"of_{feature.part.name}"]):
            raise UsageError(
                f"{feature.part} in {feature.part.plugin.path} no longer gives the values of {column!r} that model "
                f"{stored.id} was trained on; restore it and give the new version another name, "
                "or train a model and pin it"
            )
    return features
