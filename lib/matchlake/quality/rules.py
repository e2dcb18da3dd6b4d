"""A validity suite's expectations as rules that judge each record, by its row of facts.

Great Expectations reports how many records fail; quarantine needs to know which, among millions, on the executors.
So the suite's row expectations are evaluated here too, and the library then judges a sample that includes the failures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matchlake.lake.errors import UsageError

# The one fact about a batch, not a record: an expectation on it refuses the whole batch.
REJECTED_SHARE = "rejected_share"
# The fact that says why a record could not be parsed; null if it could.
READ_ERROR = "read_error"


def _is_out_of_range(values: pd.Series, options: dict[str, Any]) -> pd.Series:
    low = options.get("min_value")
    high = options.get("max_value")
    if low is None:
        low = -np.inf
    if high is None:
        high = np.inf
    is_too_low = values <= low if options.get("strict_min") else values < low
    is_too_high = values >= high if options.get("strict_max") else values > high
    return is_too_low | is_too_high


# For each supported expectation, a mask of the values that fail it. As in Great Expectations, a null passes every
# test but those on nulls.
FAILS: dict[str, Callable[[pd.Series, dict[str, Any]], pd.Series]] = {
    "expect_column_values_to_be_between": _is_out_of_range,
    "expect_column_values_to_be_in_set": lambda values, options: values.notna() & ~values.isin(options["value_set"]),
    "expect_column_values_to_not_be_in_set": lambda values, options: values.notna() & values.isin(options["value_set"]),
    "expect_column_values_to_be_null": lambda values, _: values.notna(),
    "expect_column_values_to_not_be_null": lambda values, _: values.isna(),
}


@dataclass(frozen=True)
class Rule:
    """One expectation: `kind` is its type, and `options` are its kwargs."""

    title: str
    kind: str
    options: dict[str, Any]
    # An expectation of a lower severity is reported, and sets nothing aside.
    is_critical: bool = True

    @property
    def mostly(self) -> float:
        """The share of the values that must pass for the expectation to hold."""
        return self.options.get("mostly", 1)

    @property
    def is_enforced(self) -> bool:
        """Whether each record that fails is rejected."""
        return self.is_critical and self.mostly == 1

    def without_tolerance(self) -> "Rule":
        """The rule for a batch in which more records have failed than `mostly` allows."""
        if self.is_enforced or not self.is_critical:
            return self
        return replace(self, options=self.options | {"mostly": 1})

    def holds(self, failures: int, values: int) -> bool:
        return not failures or (values - failures) / values >= self.mostly

    def count_values(self, facts: pd.DataFrame) -> int:
        """How many values `mostly` is a share of. As in Great Expectations, nulls count only in tests on nulls."""
        if self.column in (READ_ERROR, REJECTED_SHARE):
            return len(facts)
        if self.kind.endswith("_null"):
            return len(facts) - facts[READ_ERROR].count()
        return int((facts[self.column].notna() & facts[READ_ERROR].isna()).sum())

    @property
    def column(self) -> str:
        return self.options["column"]

    @property
    def breach(self) -> str:
        """The start of the reason, which all records that fail this rule share."""
        return f'breaks the rule "{self.title}"'

    def failures(self, facts: pd.DataFrame) -> np.ndarray:
        """A mask of the records that fail the rule."""
        if self.column == REJECTED_SHARE:
            return np.zeros(len(facts), bool)
        fails = FAILS[self.kind](facts[self.column], self.options).to_numpy(bool)
        if self.column == READ_ERROR:
            return fails
        # A record that could not be parsed has no other facts to be judged by.
        return fails & facts[READ_ERROR].isna().to_numpy()

    def reason(self, value: Any) -> str:
        """Why a record with this value is quarantined."""
        if pd.isna(value):
            shown = "missing"
        elif isinstance(value, float):
            shown = f"{value:.15g}"
        else:
            shown = value
        return f"{self.breach}: {self.column} is {shown}"


def check_rules(rules: Sequence[Rule], facts: pd.DataFrame) -> None:
    """Try the rules on the facts of one empty record, so that a mistake in a suite shows before any file is read."""
    columns = [*facts.columns, REJECTED_SHARE]
    for rule in rules:
        if rule.kind not in FAILS or rule.options.get("row_condition"):
            raise UsageError(
                f"{rule.title!r} cannot judge single records; use, with no row condition: {', '.join(FAILS)}"
            )
        if rule.options.get("column") not in columns:
            raise UsageError(f"{rule.title!r} names no known column; the columns are {', '.join(columns)}")
        if not isinstance(rule.mostly, int | float) or not 0 <= rule.mostly <= 1:
            raise UsageError(f"{rule.title!r} has mostly = {rule.mostly!r}; give a number from 0 to 1")
        try:
            rule.failures(facts)
        except (KeyError, TypeError) as error:
            raise UsageError(f"{rule.title!r} has a missing or mistyped argument: {error}") from error
