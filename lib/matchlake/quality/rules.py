"""A validity suite's expectations as rules that judge each record, by its row of facts.

Great Expectations reports how many records fail; quarantine needs to know which, among millions, on the executors.
So the suite's row expectations are evaluated here too, and the library then judges a sample that includes the failures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matchlake.lake.errors import UsageError
from matchlake.quality import suites

# The one fact about a batch, not a record: an expectation on it refuses the whole batch.
REJECTED_SHARE = "rejected_share"
# The fact that says why a record could not be parsed; null if it could.
READ_ERROR = "read_error"
# By name, a value for each record. They are numpy's arrays, which on one record are many times quicker than pandas.
type Facts = dict[str, np.ndarray]


def is_null(values: np.ndarray) -> np.ndarray:
    """A missing number is NaN, and a missing text None."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)


def _is_out_of_range(values: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    low = options.get("min_value")
    high = options.get("max_value")
    if low is None:
        low = -np.inf
    if high is None:
        high = np.inf
    is_too_low = values <= low if options.get("strict_min") else values < low
    is_too_high = values >= high if options.get("strict_max") else values > high
    return is_too_low | is_too_high


def _is_in_set(values: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    return np.isin(values, np.array(list(options["value_set"]), object))


# For each supported expectation, a mask of the values that fail it. As in Great Expectations, a null passes every
# test but those on nulls.
FAILS: dict[str, Callable[[np.ndarray, dict[str, Any]], np.ndarray]] = {
    "expect_column_values_to_be_between": _is_out_of_range,
    "expect_column_values_to_be_in_set": lambda values, options: ~is_null(values) & ~_is_in_set(values, options),
    "expect_column_values_to_not_be_in_set": lambda values, options: ~is_null(values) & _is_in_set(values, options),
    "expect_column_values_to_be_null": lambda values, _: ~is_null(values),
    "expect_column_values_to_not_be_null": lambda values, _: is_null(values),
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

    def count_values(self, facts: Facts) -> int:
        """How many values `mostly` is a share of. As in Great Expectations, nulls count only in tests on nulls."""
        is_readable = is_null(facts[READ_ERROR])
        if self.column in (READ_ERROR, REJECTED_SHARE):
            return len(is_readable)
        if self.kind.endswith("_null"):
            return int(is_readable.sum())
        return int((~is_null(facts[self.column]) & is_readable).sum())

    @property
    def column(self) -> str:
        return self.options["column"]

    @property
    def breach(self) -> str:
        """The start of the reason, which all records that fail this rule share."""
        return f'breaks the rule "{self.title}"'

    def failures(self, facts: Facts) -> np.ndarray:
        """A mask of the records that fail the rule."""
        fails = self.failing_values(facts)
        # A record that could not be parsed has no other facts to be judged by.
        return fails if self.column == READ_ERROR else fails & is_null(facts[READ_ERROR])

    def failing_values(self, facts: Facts) -> np.ndarray:
        if self.column == REJECTED_SHARE:
            return np.zeros(len(facts[READ_ERROR]), bool)
        return FAILS[self.kind](facts[self.column], self.options)

    def reason(self, value: Any) -> str:
        """Why a record with this value is quarantined."""
        if value is None or (isinstance(value, float) and np.isnan(value)):
            shown = "missing"
        elif isinstance(value, float):
            shown = f"{value:.15g}"
        else:
            shown = value
        return f"{self.breach}: {self.column} is {shown}"


def rules_of(suite: suites.Suite) -> list[Rule]:
    return [
        Rule(suites.title(rule), rule["type"], rule["kwargs"], suites.severity(rule) == suites.CRITICAL)
        for rule in suite["expectations"]
    ]


def reasons_to_reject(rules: Sequence[Rule], facts: Facts) -> np.ndarray:
    """For each record: its read error, else the first enforced rule that it breaks, else None."""
    reasons = facts[READ_ERROR].copy()
    is_valid = is_null(reasons)
    for rule in rules:
        if rule.is_enforced and (fails := is_valid & rule.failing_values(facts)).any():
            reasons[fails] = [rule.reason(value) for value in facts[rule.column][fails]]
            is_valid &= ~fails
    return reasons


def check_rules(rules: Sequence[Rule], facts: Facts) -> None:
    """Try the rules on the facts of one empty record, so that a mistake in a suite shows before any file is read."""
    columns = [*facts, REJECTED_SHARE]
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
