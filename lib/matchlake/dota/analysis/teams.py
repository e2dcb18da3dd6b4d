"""The names of teams, as the lake has them."""

from collections import defaultdict
from functools import partial

from matchlake.dota import reading
from matchlake.dota.analysis.recency import day_of
from matchlake.dota.names import Names, initials, normalised
from matchlake.dota.nicknames import TEAM_NICKNAMES
from matchlake.dota.tables import TEAMS
from matchlake.lake.folder import LakeFolder


def team_names(lake: LakeFolder) -> Names:
    """A team also goes by its tag and its initials."""
    teams = lake.read_records(TEAMS)
    names = {team["team_id"]: (team["name"] or "").strip() for team in teams}
    aliases = defaultdict(set)
    for team in teams:
        name = names[team["team_id"]]
        for alias in (team["tag"] or "", initials(name), TEAM_NICKNAMES.get(normalised(name), "")):
            aliases[normalised(alias)].add(team["team_id"])
    return Names("team", names, dict(aliases), describe=partial(_activity, lake))


def _activity(lake: LakeFolder, team_ids: list[int]) -> list[str]:
    """A club's successive teams often share one name."""
    results = reading.read_results(lake, datasets=None)
    descriptions = []
    for team in team_ids:
        start_times = results.start_time[(results.teams == team).any(axis=1)]
        last_day = day_of(start_times[-1]) if len(start_times) else None
        descriptions.append(f": {len(start_times):,} matches{f', the last on {last_day}' if last_day else ''}")
    return descriptions
