"""A user's own features. No table stores them: they are computed from the snapshots wherever a model needs them."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features import extraction
from matchlake.hearthstone.features.arrays import Columns
from matchlake.hearthstone.features.batch import Snapshots
from matchlake.hearthstone.features.extraction import MAX_VALUE, NUMERIC
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.plugins import Part

log = logging.getLogger(__name__)

MAX_COLUMNS = 500
# The members are tuned to features in the game's own units, of which most values lie within about so many.
USUAL_SPREAD = 20
# So many snapshots are tried alone, to see that a feature does not depend on its batch.
TRIED_ALONE = 20


@dataclass(frozen=True)
class OwnFeature:
    part: Part
    columns: list[str]
    # A model reads each column less its centre, times its scale.
    centres: list[float]
    scales: list[float]

    @classmethod
    def fit(cls, part: Part, examples: pa.Table) -> "OwnFeature":
        """Learn its columns and their sizes from some snapshots."""
        columns = _call(part, extraction.with_built_in_features(examples))
        values = np.column_stack(list(columns.values()))
        lowest, low, median, high, highest = np.percentile(values, [0, 5, 50, 95, 100], axis=0)
        spread = np.select([high > low, highest > lowest], [high - low, highest - lowest], USUAL_SPREAD)
        feature = cls(part, list(columns), median.tolist(), (USUAL_SPREAD / spread).tolist())

        for name in np.array(feature.columns)[highest == lowest].tolist():
            log.warning("The column %r of %s has one value in all %d snapshots tried", name, part, len(examples))

        alone = [np.array([row]) for row in range(min(TRIED_ALONE, len(examples)))]
        for rows in [*alone, np.arange(len(examples))[::-2]]:
            if column := feature.differing_column(examples.take(rows), values[rows]):
                raise UsageError(
                    f"{part} gives a snapshot another value of {column!r} in another batch, so serving would "
                    "differ from training; compute each value from its own snapshot alone, with no chance in it"
                )
        return feature

    def values(self, snapshots: Snapshots) -> np.ndarray:
        """A row for each snapshot."""
        columns = _call(self.part, snapshots)
        if lacking := set(self.columns) - set(columns):
            raise UsageError(f"{self.part} gives the column {min(lacking)!r} for some batches only; give it for all")
        return np.column_stack([columns[name] for name in self.columns])

    def differing_column(self, examples: pa.Table, expected: np.ndarray) -> str | None:
        """A column that it no longer gives, or whose values are not those expected. New columns do not count."""
        columns = _call(self.part, extraction.with_built_in_features(examples))
        for name, values, scale in zip(self.columns, expected.T, self.scales, strict=True):
            if name not in columns or not np.allclose(columns[name], values, rtol=1e-6, atol=1e-6 / scale):
                return name
        return None


def fit_all(parts: Sequence[Part], examples: pa.Table) -> list[OwnFeature]:
    features = [OwnFeature.fit(part, examples) for part in parts]
    taken = set(NUMERIC)
    for feature in features:
        if repeated := taken & set(feature.columns):
            raise UsageError(f"{feature.part} gives the column {min(repeated)!r}, as another feature does; rename it")
        taken |= set(feature.columns)
    if len(taken) - len(NUMERIC) > MAX_COLUMNS:
        raise UsageError(f"the plugins' features are past the limit of {MAX_COLUMNS} columns")
    return features


def column_names(features: Sequence[OwnFeature]) -> list[str]:
    return [name for feature in features for name in feature.columns]


def values_of(features: Sequence[OwnFeature], snapshots: Snapshots) -> np.ndarray:
    """A row for each snapshot, and a column for each of `column_names`."""
    return np.hstack([feature.values(snapshots) for feature in features])


def scaled(features: Sequence[OwnFeature], values: np.ndarray) -> np.ndarray:
    centres = np.concatenate([feature.centres for feature in features])
    scales = np.concatenate([feature.scales for feature in features])
    return ((values - centres) * scales).clip(-MAX_VALUE, MAX_VALUE).astype(np.float32)


def _call(part: Part, snapshots: Snapshots) -> Columns:
    """Its columns as numbers. As in the built-in features, a missing value is zero; so is a division by zero."""
    # She may change the arrays that she is given.
    copy = replace(snapshots, columns={name: values.copy() for name, values in snapshots.columns.items()})
    with part.blamed(), np.errstate(divide="ignore", invalid="ignore"):
        given = part.function(copy)
    if not isinstance(given, Mapping) and not hasattr(given, "iterrows"):  # The latter is a pandas frame.
        given = {part.name: given}
    columns = {}
    for name, values in given.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w{1,100}", name):
            raise UsageError(f"{part} gives a column called {name!r}; use letters, digits and underscores")
        columns[name] = np.nan_to_num(
            _as_numbers(values, len(snapshots), f"the column {name!r} of {part}"), posinf=0, neginf=0
        )
    if not columns:
        raise UsageError(f"{part} gives no columns")
    return {name: values.clip(-MAX_VALUE, MAX_VALUE) for name, values in columns.items()}


def _as_numbers(values: Any, count: int, title: str) -> np.ndarray:
    try:
        numbers = np.asarray(values.astype(float) if hasattr(values, "astype") else values, float)
    except (TypeError, ValueError) as error:
        raise MatchlakeError(f"{title} must be numbers or booleans ({error})") from error
    if numbers.shape != (count,):
        raise MatchlakeError(f"{title} must have one value for each of {count} snapshots; its shape is {numbers.shape}")
    return numbers
