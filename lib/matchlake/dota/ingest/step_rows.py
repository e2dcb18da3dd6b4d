"""Exports in long format, with one row for each pick or ban, regrouped into matches."""

from collections import defaultdict
from typing import Any

Row = dict[str, Any]
# Any other column describes the match.
STEP_COLUMNS = ("hero_id", "is_pick", "team", "order", "ord", "step")


def group_by_match(step_rows: list[Row]) -> dict[str, Row]:
    """One match record for each `match_id`, by that id as text."""
    rows_by_match = defaultdict(list)
    for row in step_rows:
        rows_by_match[str(row.get("match_id", ""))].append(row)
    return {match_id: _match(rows) for match_id, rows in rows_by_match.items()}


def _match(rows: list[Row]) -> Row:
    # In reverse, so that the first row's value stands where rows disagree.
    match = {name: value for row in reversed(rows) for name, value in row.items() if name not in STEP_COLUMNS}
    # A step that is repeated exactly counts once. Its values may be lists, so it is keyed by its text.
    distinct_steps = {}
    for row in rows:
        step = {name: row[name] for name in STEP_COLUMNS if name in row}
        distinct_steps[repr(step)] = step
    match["picks_bans"] = list(distinct_steps.values())
    return match
