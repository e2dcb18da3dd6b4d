"""A validity suite as tests on each record.

Great Expectations reports how many records fail; quarantine needs to know which, among millions, on the executors.
So the suite's row expectations are evaluated here too, and the library then judges a sample that includes the failures.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matchlake.lake.errors import UsageError

# The one fact about a batch, not a record: an expectation on it refuses the whole batch.
REJECTED_SHARE = "rejected_share"
READ_ERROR = "read_error"


def _outside(values: pd.Series, options: dict[str, Any]) -> pd.Series:
    below = operator.le if options.get("strict_min") else operator.lt
    above = operator.ge if options.get("strict_max") else operator.gt
    low, high = options.get("min_value"), options.get("max_value")
    return below(values, -np.inf if low is None else low) | above(values, np.inf if high is None else high)


# As in Great Expectations, a null passes every test but those on nulls.
FAILS: dict[str, Callable[[pd.Series, dict[str, Any]], pd.Series]] = {
    "expect_column_values_to_be_between": _outside,
    "expect_column_values_to_be_in_set": lambda values, options: values.notna() & ~values.isin(options["value_set"]),
    "expect_column_values_to_not_be_in_set": lambda values, options: values.notna() & values.isin(options["value_set"]),
    "expect_column_values_to_be_null": lambda values, _: values.notna(),
    "expect_column_values_to_not_be_null": lambda values, _: values.isna(),
}


@dataclass(frozen=True)
class Rule:
    title: str
    kind: str
    options: dict[str, Any]

    @property
    def column(self) -> str:
        return self.options["column"]

    @property
    def breach(self) -> str:
        return f'breaks the rule "{self.title}"'

    def failures(self, facts: pd.DataFrame) -> np.ndarray:
        if self.column == REJECTED_SHARE:
            return np.zeros(len(facts), bool)
        is_judged = facts[READ_ERROR].isna().to_numpy() | (self.column == READ_ERROR)
        return FAILS[self.kind](facts[self.column], self.options).to_numpy(bool) & is_judged

    def reason(self, value: Any) -> str:
        shown = "missing" if pd.isna(value) else f"{value:.15g}" if isinstance(value, float) else value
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
        try:
            rule.failures(facts)
        except (KeyError, TypeError) as error:
            raise UsageError(f"{rule.title!r} has a missing or mistyped argument: {error}") from error
