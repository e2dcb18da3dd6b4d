"""Exports with one match a row, and columns for each step of its draft.

A column's name says what it holds: `step_3_hero` and `step_3_team`, say, or `radiant_ban_2`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from matchlake.dota.ingest import spellings
from matchlake.dota.ingest.spellings import KINDS, SIDES, Row

WORDS = {*SIDES, *KINDS, "picks", "bans", "is", "type", "action", "team", "side", "hero", "id", "name"}
WORDS |= {"step", "order", "ord", "draft", "pb"}
FIRST_PICK_KEYS = ("first_pick", "first_pick_team", "first_pick_side")
# More than the ten heroes of two line-ups, which are no draft.
MIN_STEPS = 11


class UnclearColumns(Exception):
    """The message says what the columns leave open."""


@dataclass(frozen=True)
class StepColumns:
    """What the names say of one step, and the column of each of its other fields."""

    team: int | None
    is_pick: bool | None
    numbers: tuple[int, ...]
    columns: dict[str, str]


def draft_of(row: Row) -> list[Row] | None:
    """The row's steps; None if it has no columns for them."""
    layout = _layout(tuple(row))
    if not layout:
        return None
    steps = []
    for order, columns in enumerate(layout):
        given = {"team": columns.team, "is_pick": columns.is_pick, "order": order}
        given |= {field: row[name] for field, name in columns.columns.items()}
        steps.append(spellings.step(given | _words_in(given.get("hero_id"))))
    if _is_in_column_order(layout) and layout[0].team is not None:
        steps = _with_first_pick(steps, row)
    # A ban may be skipped, and older drafts are shorter.
    steps = [step for step in steps if step.get("hero_id") not in (None, 0, -1)]
    if steps and not any("team" in step and "is_pick" in step for step in steps):
        raise UnclearColumns("which team picked or banned each hero")
    return steps


@lru_cache(maxsize=16)
def _layout(names: tuple[str, ...]) -> list[StepColumns]:
    """The steps that these columns hold, in the draft's order."""
    columns: defaultdict[tuple[int | None, bool | None, tuple[int, ...]], dict[str, str]] = defaultdict(dict)
    for name in names:
        words, numbers = set(re.findall("[a-z]+", name.lower())), tuple(map(int, re.findall(r"\d{1,9}", name)))
        if numbers and words and words <= WORDS:
            team = next((SIDES[word] for word in words & SIDES.keys()), None)
            columns[team, _kind_in(words), numbers][_field_in(words)] = name
    layout = [StepColumns(*key, fields) for key, fields in columns.items()]
    if len(layout) < MIN_STEPS:
        return []
    if any(len(step.numbers) > 1 for step in layout):
        raise UnclearColumns("which team is Radiant")
    if not _is_in_column_order(layout):
        return sorted(layout, key=lambda step: step.numbers)
    if not _could_be_a_draft(layout):
        raise UnclearColumns("in what order the teams picked and banned")
    if layout[0].team is not None and not set(names) & set(FIRST_PICK_KEYS):
        raise UnclearColumns("which team picked first, as a column first_pick would")
    return layout


def _could_be_a_draft(layout: list[StepColumns]) -> bool:
    """Every draft starts with a ban, has several phases of bans and picks, and changes team more often than phase."""
    changes_of_team = sum(first.team != second.team for first, second in pairwise(layout))
    changes_of_kind = sum(first.is_pick != second.is_pick for first, second in pairwise(layout))
    teams_alternate = layout[0].team is None or changes_of_team > changes_of_kind
    numbers = defaultdict(list)
    for step in layout:
        numbers[step.team, step.is_pick].append(step.numbers)
    numbers_rise = all(of_kind == sorted(of_kind) for of_kind in numbers.values())
    return not layout[0].is_pick and changes_of_kind > 2 and teams_alternate and numbers_rise


def _is_in_column_order(layout: list[StepColumns]) -> bool:
    """Whether the numbers count each team's picks and bans apart, so that only the columns' order can tell."""
    numbers_tell = len({step.numbers for step in layout}) == len(layout)
    return not numbers_tell and not all("order" in step.columns for step in layout)


def _kind_in(words: set[str]) -> bool | None:
    kinds = {KINDS[word.removesuffix("s")] for word in words if word.removesuffix("s") in KINDS}
    return kinds.pop() if len(kinds) == 1 and "is" not in words else None


def _field_in(words: set[str]) -> str:
    if "hero" in words:
        return "hero_id"
    if words & {"is", "type", "action"}:
        return "is_pick"
    if words & {"team", "side"} and not words & SIDES.keys():
        return "team"
    return "order" if words & {"order", "ord"} else "hero_id"


def _words_in(cell: object) -> Row:
    """The fields in a cell such as `dire ban Axe`."""
    if not isinstance(cell, str):
        return {}
    fields: Row = {}
    hero = []
    for word in re.split(r"[\s:|/,;]+", cell):
        if word.lower() in SIDES:
            fields["team"] = word
        elif word.lower() in KINDS:
            fields["is_pick"] = word
        else:
            hero.append(word)
    return fields | {"hero_id": " ".join(hero)}


def _with_first_pick(steps: list[Row], row: Row) -> list[Row]:
    """Columns have one order for all matches. Where the other team picked first, the teams swap their turns."""
    first_team = next(spellings.side(row[key]) for key in FIRST_PICK_KEYS if key in row)
    first_in_columns = next((step.get("team") for step in steps if step.get("is_pick")), None)
    if first_team not in SIDES.values():  # The parser then rejects the match, and shows the word.
        return [step | {"team": f"{first_team or 'blank'} for the first pick"} for step in steps]
    if first_team == first_in_columns:
        return steps
    for is_pick in (True, False):
        radiant, dire = (
            [step for step in steps if (step.get("team"), step.get("is_pick")) == (team, is_pick)]
            for team in SIDES.values()
        )
        if len(radiant) != len(dire):
            raise UnclearColumns("why one team has more turns than the other")
        for ours, theirs in zip(radiant, dire, strict=True):
            ours["order"], theirs["order"] = theirs["order"], ours["order"]
    return steps
