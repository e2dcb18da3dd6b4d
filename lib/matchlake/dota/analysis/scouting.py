"""What a team picked and banned in its latest matches, and how they ended, beside all teams over the same stretch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from tabulate import tabulate

from matchlake.dota import reading
from matchlake.dota.analysis.recency import AsOf, day_of
from matchlake.dota.model.drafts import DIRE, RADIANT, UNKNOWN_TEAM, Drafts
from matchlake.dota.model.ratings import Ratings
from matchlake.dota.names import Names
from matchlake.dota.patches import patch_name, version_of
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import Summary

LATEST_MATCHES = 100
RESULTS_SHOWN = 5
KINDS = ("picks", "bans", "opens with", "banned against it")


def scout(
    lake: LakeFolder,
    team: int,
    names: tuple[Names, Names],
    datasets: Sequence[str] | None,
    patches: Sequence[str] | None,
    top: int,
) -> Summary:
    """One team's report, from the lake as it is now. The `names` are those of teams and of heroes."""
    team_names, _ = names
    results = reading.read_results(lake, datasets)
    played = results[(results.teams == team).any(axis=1)]
    if team == UNKNOWN_TEAM or not len(played):
        raise UsageError(f"the lake has no match of {team_names[team]}; fetch or ingest its matches, with team ids")
    if patches:
        reading.require_patches(patches, set(played.patch.tolist()) - {""}, team_names[team])
        played = played[np.isin(played.patch, [patch_name(patch) for patch in patches])]
    first_id, last_id = played.match_id[-LATEST_MATCHES:][[0, -1]].tolist()
    return report(reading.read_between(lake, datasets, patches, first_id, last_id), results, team, names, top)


def report(stretch: Drafts, results: Drafts, team: int, names: tuple[Names, Names], top: int) -> Summary:
    """`stretch` has the drafts of all teams while this one played its latest matches, and `results` every match."""
    team_names, hero_names = names
    rows, sides = (values[-LATEST_MATCHES:] for values in np.nonzero(stretch.teams == team))
    own, stretch = stretch[rows], stretch[rows[0] : rows[-1] + 1]
    won = np.where(sides == RADIANT, own.radiant_win, 1 - own.radiant_win)
    details = {"team_id": team, **_overview(own, won, results, team), "read_as": team_names.readings}
    details["latest"] = _latest_results(own, sides, won, team_names)
    sections = [_heading(team_names[team], details, AsOf.of_drafts(own), AsOf.of_drafts(results))]
    sections.append(tabulate(details["latest"], "keys", disable_numparse=True))

    heroes = stretch.hero_ids()
    of_radiant, of_dire = (_choices(stretch, heroes, np.full(len(stretch), side)) for side in (RADIANT, DIRE))
    for kind, chosen in _choices(own, heroes, sides).items():
        field_rates = (of_radiant[kind] + of_dire[kind]).sum(axis=0) / (2 * len(stretch))
        counts, wins, losses = chosen.sum(axis=0), (won == 1) @ chosen, (won == 0) @ chosen
        commonest = [
            {
                "hero_id": int(heroes[index]),
                "name": hero_names[heroes[index]],
                "matches": int(counts[index]),
                "rate": int(counts[index]) / len(own),
                "field_rate": float(field_rates[index]),
                "wins": int(wins[index]),
                "losses": int(losses[index]),
            }
            for index in np.argsort(-counts, kind="stable")[:top]
            if counts[index] > 0
        ]
        details[kind.replace(" ", "_")] = commonest
        cells = [list(row.values())[1:] for row in commonest]
        sections.append(tabulate(cells, [kind, "matches", "rate", "field", "won", "lost"], floatfmt=".0%"))
    return Summary("\n\n".join(sections + team_names.describe_readings()), details)


def _overview(own: Drafts, won: np.ndarray, results: Drafts, team: int) -> dict[str, Any]:
    ratings = Ratings()
    ratings.play(results)
    times = own.start_time[~np.isnan(own.start_time)]
    return {
        "matches": len(own),
        "wins": int((won == 1).sum()),
        "losses": int((won == 0).sum()),
        "first_date": day_of(times.min()) if len(times) else None,
        "last_date": day_of(times.max()) if len(times) else None,
        "patches": dict(Counter(patch or "unknown" for patch in own.patch[::-1].tolist())),
        "rating": round(ratings.teams[team].rating) if team in ratings.teams else None,
        "as_of": asdict(AsOf.of_drafts(results)),
    }


def _heading(name: str, details: dict[str, Any], own_newest: AsOf, newest: AsOf) -> str:
    dates = f"from {details['first_date']} to {details['last_date']}" if details["last_date"] else "with no dates"
    rating = f" It is rated {details['rating']}, where a new team has 1500." if details["rating"] else ""
    lines = [
        f"{name}: its latest {details['matches']} matches, {dates}, beside all teams over the same stretch",
        f"It won {details['wins']} and lost {details['losses']}.{rating}",
        f"Patches: {', '.join(f'{patch} ({count})' for patch, count in details['patches'].items())}.",
        f"The data goes up to {newest}.",
    ]
    if newest.patch and own_newest.patch and version_of(newest.patch) != version_of(own_newest.patch):
        lines.append(f"None of these matches is of patch {newest.patch}, the newest in the lake.")
    return "\n".join(lines)


def _latest_results(own: Drafts, sides: np.ndarray, won: np.ndarray, team_names: Names) -> list[dict[str, Any]]:
    results = []
    for row in range(len(own))[::-1][:RESULTS_SHOWN]:
        opponent = int(own.teams[row, 1 - sides[row]])
        results.append(
            {
                "match_id": int(own.match_id[row]),
                "date": day_of(own.start_time[row]),
                "patch": str(own.patch[row]) or None,
                "against": team_names[opponent] if opponent != UNKNOWN_TEAM else None,
                "result": {1: "won", 0: "lost"}.get(won[row]),
            }
        )
    return results


def _choices(drafts: Drafts, heroes: np.ndarray, sides: np.ndarray) -> dict[str, np.ndarray]:
    """By kind, (matches, heroes): the choices of one side in each match, multi-hot."""
    is_own = drafts.side == sides[:, None]
    picks = drafts.is_pick & is_own
    masks = [picks, drafts.is_ban & is_own, picks & (picks.cumsum(axis=1) == 1), drafts.is_ban & ~is_own]
    return {kind: drafts.multi_hot(heroes, mask) for kind, mask in zip(KINDS, masks, strict=True)}
