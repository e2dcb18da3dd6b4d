"""What each team did in its latest matches, beside the field over the same stretch."""

import numpy as np
from tabulate import tabulate

from matchlake.dota.heroes import Names
from matchlake.dota.model.drafts import Drafts
from matchlake.lake.errors import UsageError
from matchlake.lake.summary import Summary

SCOUTING_FILE = "scouting.npz"
LATEST_MATCHES = 100
KINDS = ("picks", "bans", "opens with", "banned against it")
Reports = dict[str, np.ndarray]


def reports(drafts: Drafts, heroes: np.ndarray) -> Reports:
    def choices(side: int) -> np.ndarray:
        is_opening = drafts.picks(side) & (drafts.picks(side).cumsum(axis=1) == 1)
        kinds = drafts.picks(side), drafts.bans(side), is_opening, drafts.bans(1 - side)
        return np.stack([drafts.marks(heroes, entries).astype(np.int8) for entries in kinds], axis=1)

    by_side = np.stack([choices(0), choices(1)], axis=1)
    so_far = np.concatenate(
        [
            np.zeros((1, len(KINDS), len(heroes)), np.int32),
            by_side.sum(axis=1, dtype=np.int8).cumsum(axis=0, dtype=np.int32),
        ]
    )
    teams = np.setdiff1d(drafts.teams, [0])
    matches, counts = np.zeros(len(teams), int), np.zeros((len(teams), len(KINDS), len(heroes)), np.int16)
    field = np.zeros(counts.shape, np.float32)
    for index, team in enumerate(teams):
        time, side = (found[-LATEST_MATCHES:] for found in np.nonzero(drafts.teams == team))
        matches[index], counts[index] = len(time), by_side[time, side].sum(axis=0)
        field[index] = (so_far[time[-1] + 1] - so_far[time[0]]) / (2 * (time[-1] + 1 - time[0]))
    return {"heroes": heroes, "teams": teams, "matches": matches, "counts": counts, "field": field}


def scout(found: Reports, team: int, teams: Names, heroes: Names, top: int) -> Summary:
    if team not in found["teams"]:
        raise UsageError(
            f"the model was trained on no match of {teams[team]}; ingest its matches with team ids, and train again"
        )
    index = int(np.searchsorted(found["teams"], team))
    matches = int(found["matches"][index])
    texts = [f"{teams[team]}: its latest {matches} matches, beside all teams over the same stretch"]
    details: dict[str, object] = {"team_id": team, "matches": matches}
    for kind, counts, field in zip(KINDS, found["counts"][index], found["field"][index], strict=True):
        commonest = [hero for hero in np.argsort(-counts, kind="stable")[:top] if counts[hero]]
        rows = [
            {
                "hero_id": int(id_),
                "name": heroes[id_],
                "matches": int(counts[hero]),
                "rate": int(counts[hero]) / matches,
                "field_rate": float(field[hero]),
            }
            for hero, id_ in zip(commonest, found["heroes"][commonest], strict=True)
        ]
        details[kind.replace(" ", "_")] = rows
        table = [list(row.values())[1:] for row in rows]
        texts.append(tabulate(table, [kind, "matches", "rate", "field"], floatfmt=".0%"))
    return Summary("\n\n".join(texts), details)
