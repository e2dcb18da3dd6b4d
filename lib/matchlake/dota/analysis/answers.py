"""What `dota similar`, `suggest` and `odds` print: tables or JSON lines, and how the question was understood."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import msgspec
from tabulate import tabulate

from matchlake.dota.analysis.advice import Adviser, Ranking
from matchlake.dota.analysis.draft_requests import Matchup, Request
from matchlake.dota.analysis.odds import Oddsmaker
from matchlake.dota.analysis.recency import day_of
from matchlake.dota.names import Names
from matchlake.dota.patches import SECONDS_A_DAY
from matchlake.intake.files.finding import one_file
from matchlake.intake.files.sources import StandardInput
from matchlake.intake.files.streams import read_all
from matchlake.lake.errors import UsageError
from matchlake.lake.summary import Summary

log = logging.getLogger(__name__)


def similar_heroes(adviser: Adviser, name: str, top: int, output: str) -> Summary:
    hero = adviser.roster.names.find(name)
    nearest = adviser.similar(hero, top)
    rows = [(other["name"], other["similarity"], ", ".join(other["roles"])) for other in nearest]
    text = tabulate(rows, [f"nearest to {adviser.roster.names[hero]}", "cosine", "roles"], floatfmt=".2f")
    return _with_notes(Summary(text, {"hero_id": hero, "nearest": nearest}), adviser, output).printed_as(output)


def suggest_for_draft(
    adviser: Adviser | Oddsmaker, request: Request, teams: Names, top: int, role: str | None, output: str
) -> Summary:
    """Answer the one question that the command's options ask."""
    if isinstance(adviser, Adviser):
        adviser.warn_of_unknown_teams(request, teams)
    ranking = adviser.suggest(request, top, role)
    table = _table(adviser, ranking, "hero", verb="picked" if request.is_pick else "banned")
    summary = _with_notes(Summary(table, {"answers": [ranking]}), adviser, output, teams)
    if output != "json":
        return summary
    score, name = ("adds", "adds") if isinstance(adviser, Oddsmaker) else ("probability", "probabilities")
    answer = {"id": None, "heroes": _hero_ids(ranking), name: [hero[score] for hero in ranking]}
    notes = {key: value for key, value in summary.details.items() if key != "answers"}
    return replace(summary, text=json.dumps(answer | notes))


def suggest_for_file(
    adviser: Adviser | Oddsmaker, requests: dict[int, Request], top: int, role: str | None, output: str
) -> Summary:
    rankings = _answer_each(requests, lambda request: adviser.suggest(request, top, role))
    texts = [
        json.dumps({"id": request.id, "heroes": _hero_ids(ranking)})
        if output == "json"
        else _table(adviser, ranking, str(request.id), verb="chosen")
        for request, ranking in zip(requests.values(), rankings, strict=True)
    ]
    return _with_notes(Summary("\n".join(texts), {"answers": rankings}), adviser, output)


def odds_for_matchup(oddsmaker: Oddsmaker, matchup: Matchup, teams: Names, output: str) -> Summary:
    probability, heroes = oddsmaker.radiant_wins(matchup), oddsmaker.contributions(matchup)
    sections = [f"Radiant wins {probability:.1%}, Dire {1 - probability:.1%}."]
    details: dict[str, Any] = {"id": None, "radiant_win_probability": probability, "heroes": heroes}
    if heroes and oddsmaker.knows_heroes:
        rows = [(hero["side"], hero["name"], hero["adds"]) for hero in heroes]
        sections.append(tabulate(rows, ["side", "hero", "adds to its team"], floatfmt="+.1%"))
    if oddsmaker.league and matchup.radiant_team_id and matchup.dire_team_id:
        sections.append(
            "\n".join(_rating(oddsmaker, team, teams) for team in (matchup.radiant_team_id, matchup.dire_team_id))
        )
    return _with_notes(Summary("\n\n".join(sections), details), oddsmaker, output, teams).printed_as(output)


def odds_for_file(oddsmaker: Oddsmaker, matchups: dict[int, Matchup], output: str) -> Summary:
    probabilities = _answer_each(matchups, oddsmaker.radiant_wins)
    answers = [
        {"id": matchup.id, "radiant_win_probability": probability}
        for matchup, probability in zip(matchups.values(), probabilities, strict=True)
    ]
    if output == "json":
        text = "\n".join(map(json.dumps, answers))
    else:
        rows = [(json.dumps(answer["id"]), f"{answer['radiant_win_probability']:.1%}") for answer in answers]
        text = tabulate(rows, ["id", "Radiant wins"], disable_numparse=True)
    return _with_notes(Summary(text, {"answers": answers}), oddsmaker, output)


def read_questions[Question](file: str, kind: type[Question]) -> dict[int, Question]:
    """By line number, from a JSON Lines file, or from standard input for `-`. One bad line fails them all."""
    lines = read_all(StandardInput.read() if file == "-" else one_file(file)).splitlines()
    texts = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    questions = _answer_each(texts, lambda text: msgspec.json.decode(text, type=kind, strict=False))
    return dict(zip(texts, questions, strict=True))


def _answer_each[Line, Answer](by_number: dict[int, Line], answer: Callable[[Line], Answer]) -> list[Answer]:
    answers = []
    for number, line in by_number.items():
        try:
            answers.append(answer(line))
        except (msgspec.MsgspecError, UsageError, UnicodeError, RecursionError) as error:
            raise UsageError(f"line {number}: {error}") from error
    return answers


def _with_notes(summary: Summary, adviser: Adviser | Oddsmaker, output: str, teams: Names | None = None) -> Summary:
    """Add how names were read, any skill, and how recent the data is. Beside JSON, they go to the log."""
    names = [adviser.roster.names, *([teams] if teams else [])]
    notes = [line for of_kind in names for line in of_kind.describe_readings()]
    details: dict[str, Any] = {
        "read_as": {text: name for of_kind in names for text, name in of_kind.readings.items()},
        "as_of": asdict(adviser.as_of),
    }
    if isinstance(adviser, Oddsmaker):
        notes += adviser.describe_skill()
        details |= {"level": adviser.level, "skill": msgspec.to_builtins(adviser.skill)}
    notes.append(adviser.describe_data())
    if output == "json":
        for note in notes:
            log.info("%s", note)
        return Summary(summary.text, summary.details | details)
    return Summary("\n".join([summary.text, "", *notes]), summary.details | details)


def _rating(oddsmaker: Oddsmaker, team_id: int, names: Names) -> str:
    team = oddsmaker.ratings.teams.get(team_id)
    if not team:
        return f"{names[team_id]} has no rated match, so it counts as a new team."
    last_day = f", as of {day_of(team.day * SECONDS_A_DAY)}" if team.day else ""
    return f"{names[team_id]} is rated {team.rating:.0f}{last_day}."


def _hero_ids(ranking: Ranking) -> list[int]:
    return [hero["hero_id"] for hero in ranking]


def _table(adviser: Adviser | Oddsmaker, ranking: Ranking, heading: str, verb: str) -> str:
    if isinstance(adviser, Adviser):
        rows = [(hero["name"], hero["probability"], ", ".join(hero["roles"])) for hero in ranking]
        return tabulate(rows, [heading, f"chance of being {verb}", "roles"], floatfmt=".1%")
    if not adviser.knows_heroes:
        return "No hero can be told to win more often than another."
    cells = [(hero["name"], hero["adds"], hero["win_probability"], ", ".join(hero["roles"])) for hero in ranking]
    headings = [heading, "adds", "chance of the team that picks it", "roles"]
    return tabulate(cells, headings, floatfmt=("", "+.1%", ".1%", ""))
