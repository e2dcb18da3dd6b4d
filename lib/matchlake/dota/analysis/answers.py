"""What `dota similar` and `dota suggest` print: an adviser's rankings, as tables or as JSON lines."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

import msgspec
from tabulate import tabulate

from matchlake.dota.analysis.advice import Adviser, Ranking
from matchlake.dota.analysis.draft_requests import DraftOptions, Request
from matchlake.dota.heroes import Names
from matchlake.lake.errors import UsageError
from matchlake.lake.summary import Summary


def similar_heroes(adviser: Adviser, name: str, top: int) -> Summary:
    hero = adviser.roster.names.find(name)
    nearest = adviser.similar(hero, top)
    rows = [(other["name"], other["similarity"], ", ".join(other["roles"])) for other in nearest]
    text = tabulate(rows, [f"nearest to {adviser.roster.names[hero]}", "cosine", "roles"], floatfmt=".2f")
    return Summary(text, {"hero_id": hero, "nearest": nearest})


def suggest_for_draft(
    adviser: Adviser, options: DraftOptions, team_names: Names, top: int, role: str | None, output: str
) -> Summary:
    """Answer the one question that the command's options ask."""
    request = options.request()
    request.radiant_team_id = adviser.team_id(options.team, team_names)
    request.dire_team_id = adviser.team_id(options.opponent, team_names)
    ranking = adviser.suggest(request, top, role)
    if output == "json":
        probabilities = [hero["probability"] for hero in ranking]
        text = json.dumps({"id": None, "heroes": _hero_ids(ranking), "probabilities": probabilities})
    else:
        text = _table(ranking, "hero", verb="banned" if options.ban else "picked")
    return Summary(text, {"answers": [ranking]})


def suggest_for_file(adviser: Adviser, content: bytes, top: int, role: str | None, output: str) -> Summary:
    """Answer each line of a JSON Lines file. One bad line fails them all."""
    rankings = []
    texts = []
    for request_id, ranking in _answer_lines(adviser, content, top, role):
        rankings.append(ranking)
        if output == "json":
            texts.append(json.dumps({"id": request_id, "heroes": _hero_ids(ranking)}))
        else:
            texts.append(_table(ranking, str(request_id), verb="chosen"))
    return Summary("\n".join(texts), {"answers": rankings})


def _answer_lines(adviser: Adviser, content: bytes, top: int, role: str | None) -> Iterator[tuple[Any, Ranking]]:
    lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            request = msgspec.json.decode(line, type=Request, strict=False)
            ranking = adviser.suggest(request, top, role)
        except (msgspec.MsgspecError, UsageError, UnicodeError, RecursionError) as error:
            raise UsageError(f"line {number}: {error}") from error
        yield request.id, ranking


def _hero_ids(ranking: Ranking) -> list[int]:
    return [hero["hero_id"] for hero in ranking]


def _table(ranking: Ranking, heading: str, verb: str) -> str:
    rows = [(hero["name"], hero["probability"], ", ".join(hero["roles"])) for hero in ranking]
    return tabulate(rows, [heading, f"chance of being {verb}", "roles"], floatfmt=".1%")
