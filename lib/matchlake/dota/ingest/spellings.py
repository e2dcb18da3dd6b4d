"""The many ways in which exports spell a step of a draft and a match's details, brought to OpenDota's."""

import ast
import contextlib
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from matchlake.dota.model.drafts import DIRE, RADIANT
from matchlake.dota.tables import MATCHES

Row = dict[str, Any]
SIDES = {"radiant": RADIANT, "dire": DIRE}
KINDS = {"pick": True, "picked": True, "ban": False, "banned": False}
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
HERO_KEYS = ("hero_id", "hero", "hero_name")
ORDER_KEYS = ("order", "ord", "step")
KIND_KEYS = ("is_pick", "pick_ban", "pick_or_ban", "action", "type", "kind")
STEP_KEYS = (*HERO_KEYS, *ORDER_KEYS, *KIND_KEYS, "team", "side", "is_radiant")
DETAILS = [name for name in MATCHES.columns if name not in ("dataset", "source", "position", "picks_bans")]
WHOLE_NUMBER = re.compile(r"(-?\d{1,19})(\.0*)?")
SPREADSHEET_DAYS = re.compile(r"[4-6]\d{4}([.,]\d+)?")
SPREADSHEET_DAYS_TO_1970 = 25569
PYTHON_WORDS = {"true": "True", "false": "False", "NULL": "None"}
MAX_DRAFT_TEXT = 2**16


def is_step(row: Row) -> bool:
    """Whether a row is one pick or ban. A row about a player has a hero too, but no order and no kind."""
    has_hero = not row.keys().isdisjoint(HERO_KEYS)
    has_order = not row.keys().isdisjoint(ORDER_KEYS)
    has_kind = "is_pick" in row or _word(_first(row, KIND_KEYS)) in KINDS
    return has_hero + has_order + has_kind >= 2


def is_usual(step: Any) -> bool:
    """Whether a step needs no respelling."""
    return type(step) is not dict or (
        type(step.get("hero_id")) is int and type(step.get("team")) is int and type(step.get("is_pick")) is bool
    )


def step(row: Row) -> Row:
    """A step as OpenDota writes it. A hero's name stays in `hero_id`, and so does any value that makes no sense."""
    values = tuple(map(row.get, STEP_KEYS))
    try:
        return dict(_step(*values))
    except TypeError:  # A list among the values cannot be looked up.
        return _step.__wrapped__(*values)


@lru_cache(maxsize=2**16, typed=True)
def _step(*values: Any) -> Row:
    """Millions of rows have only thousands of different steps."""
    row = dict(zip(STEP_KEYS, values, strict=True))
    team, kind = _first(row, ("team", "side")), _first(row, KIND_KEYS)
    is_radiant = flag(row.get("is_radiant"))
    if team is None and isinstance(is_radiant, bool):
        team = RADIANT if is_radiant else DIRE
    respelt = {
        "hero_id": number(_first(row, HERO_KEYS)),
        "is_pick": KINDS.get(_word(kind), flag(kind)),
        "team": side(team),
        "order": number(_first(row, ORDER_KEYS)),
    }
    return {name: value for name, value in respelt.items() if value is not None}


def details(row: Row) -> Row:
    """What a row says of its match."""
    known = {name: row[name] for name in DETAILS if name in row and row[name] not in (None, "")}
    if "radiant_win" in known:
        known["radiant_win"] = flag(known["radiant_win"])
    elif _word(row.get("winner")) in SIDES:
        known["radiant_win"] = side(row["winner"]) == RADIANT
    if isinstance(known.get("start_time"), str):
        known["start_time"] = _seconds(known["start_time"])
    return known


def _seconds(time: str) -> int | str:
    """A time in seconds since 1970, from ISO text or a spreadsheet's count of days. It is UTC unless it says."""
    if SPREADSHEET_DAYS.fullmatch(time):
        return round((float(time.replace(",", ".")) - SPREADSHEET_DAYS_TO_1970) * 86400)
    if not WHOLE_NUMBER.fullmatch(time):
        with contextlib.suppress(ValueError):
            start = datetime.fromisoformat(time)
            return int(start.replace(tzinfo=start.tzinfo or UTC).timestamp())
    return time


def add_details(match: Row, more: Row) -> None:
    """Fill the match's gaps. Two different winners become a list of both, which the parser rejects."""
    for name, value in more.items():
        known = match.setdefault(name, value)
        if name == "radiant_win" and known != value:
            match[name] = [True, False]


def draft_in_text(text: str) -> Any:
    """The list of steps that a cell holds, as JSON or as pandas or DuckDB writes it; else the text itself."""
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text)
    if len(text) < MAX_DRAFT_TEXT:
        as_python = re.sub(r"\w+", lambda word: PYTHON_WORDS.get(word[0], word[0]), text)
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return msgspec.to_builtins(ast.literal_eval(as_python), str_keys=True)
    return text


def side(value: Any) -> Any:
    return SIDES.get(_word(value), number(value))


def flag(value: Any) -> Any:
    return FLAGS.get(_word(value), value)


def number(value: Any) -> Any:
    whole = WHOLE_NUMBER.fullmatch(str(value).strip())
    return int(whole[1]) if whole else value


def _first(row: Row, keys: tuple[str, ...]) -> Any:
    return next((row[key] for key in keys if row.get(key) not in (None, "")), None)


def _word(value: Any) -> str:
    return str(value).strip().lower()
