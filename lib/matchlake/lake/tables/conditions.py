"""Conditions of the form column=value, as the reader and the writer take them. A list means any of its values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Between:
    """In place of a value: any whole number from `low` to `high`."""

    low: int
    high: int

    @classmethod
    def spanning(cls, numbers: Any) -> "Between":
        """From the least to the greatest in an array."""
        return cls(int(numbers.min()), int(numbers.max()))

    def overlaps(self, low: int, high: int) -> bool:
        return low <= self.high and self.low <= high


def allowed_values(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def standard_text(text: str) -> str:
    """A string literal in standard SQL, which is what delta-rs parses."""
    return "'" + text.replace("'", "''") + "'"


def as_sql(equal: Mapping[str, Any], quote: Callable[[str], str] = standard_text, alias: str = "") -> str:
    """The condition as SQL. Values are text, whole numbers or booleans; `quote` makes a literal of a text."""
    tests = []
    for name, value in equal.items():
        column = f"{alias}.`{name}`" if alias else f"`{name}`"
        if isinstance(value, Between):
            tests.append(f"{column} >= {value.low:d} AND {column} <= {value.high:d}")
            continue
        literals = [quote(item) if isinstance(item, str) else str(item) for item in allowed_values(value)]
        tests.append(f"{column} IN ({', '.join(literals)})" if literals else "false")
    return " AND ".join(tests) or "true"
