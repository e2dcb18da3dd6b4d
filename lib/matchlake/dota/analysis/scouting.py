"""What each team picked and banned in its latest matches, beside all teams over the same stretch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

from matchlake.dota.heroes import Names
from matchlake.dota.model.drafts import DIRE, RADIANT, UNKNOWN_TEAM, Drafts
from matchlake.lake.errors import UsageError
from matchlake.lake.models.registry import StoredModel, pack, unpack
from matchlake.lake.summary import Summary

SCOUTING_FILE = "scouting.npz"
LATEST_MATCHES = 100
KINDS = ("picks", "bans", "opens with", "banned against it")


@dataclass(frozen=True)
class TeamStats:
    """Counts over each team's latest matches. They are made in training, and stored beside the model."""

    # Sorted ids.
    heroes: np.ndarray
    teams: np.ndarray
    # (teams,): how many of its matches were counted.
    matches: np.ndarray
    # (teams, kinds, heroes): the team's own counts, and the rates of all teams from its first such match to its last.
    counts: np.ndarray
    base_rates: np.ndarray

    @classmethod
    def of(cls, drafts: Drafts, heroes: np.ndarray) -> "TeamStats":
        # (matches, sides, kinds, heroes)
        choices = np.stack([_choices(drafts, heroes, RADIANT), _choices(drafts, heroes, DIRE)], axis=1)
        # Row n sums both sides of the first n matches.
        cumulative = np.zeros((len(drafts) + 1, len(KINDS), len(heroes)), np.int32)
        cumulative[1:] = choices.sum(axis=1, dtype=np.int8).cumsum(axis=0, dtype=np.int32)

        teams = np.setdiff1d(drafts.teams, [UNKNOWN_TEAM])
        matches = np.zeros(len(teams), int)
        counts = np.zeros((len(teams), len(KINDS), len(heroes)), np.int16)
        base_rates = np.zeros(counts.shape, np.float32)
        for index, team in enumerate(teams):
            rows, sides = np.nonzero(drafts.teams == team)
            rows, sides = rows[-LATEST_MATCHES:], sides[-LATEST_MATCHES:]
            matches[index] = len(rows)
            counts[index] = choices[rows, sides].sum(axis=0)
            start, end = rows[0], rows[-1] + 1
            base_rates[index] = (cumulative[end] - cumulative[start]) / (2 * (end - start))
        return cls(heroes, teams, matches, counts, base_rates)

    def files(self) -> dict[str, bytes]:
        """What `load` reads, by file name."""
        arrays = {
            "heroes": self.heroes,
            "teams": self.teams,
            "matches": self.matches,
            "counts": self.counts,
            "field": self.base_rates,
        }
        return {SCOUTING_FILE: pack(arrays)}

    @classmethod
    def load(cls, stored: StoredModel) -> "TeamStats":
        arrays = unpack((stored.folder / SCOUTING_FILE).read())
        return cls(arrays["heroes"], arrays["teams"], arrays["matches"], arrays["counts"], base_rates=arrays["field"])


def scout(stats: TeamStats, team: int, team_names: Names, hero_names: Names, top: int) -> Summary:
    """One team's report: a table of its `top` heroes for each kind of choice."""
    if team not in stats.teams:
        raise UsageError(
            f"the model was trained on no match of {team_names[team]}; "
            "ingest its matches with team ids, and train again"
        )
    team_index = int(np.searchsorted(stats.teams, team))
    matches = int(stats.matches[team_index])
    sections = [f"{team_names[team]}: its latest {matches} matches, beside all teams over the same stretch"]
    details: dict[str, Any] = {"team_id": team, "matches": matches}
    for kind_index, kind in enumerate(KINDS):
        rows = _top_heroes(stats, team_index, kind_index, hero_names, top)
        details[kind.replace(" ", "_")] = rows
        cells = [(row["name"], row["matches"], row["rate"], row["field_rate"]) for row in rows]
        sections.append(tabulate(cells, [kind, "matches", "rate", "field"], floatfmt=".0%"))
    return Summary("\n\n".join(sections), details)


def _choices(drafts: Drafts, heroes: np.ndarray, side: int) -> np.ndarray:
    """(matches, kinds, heroes): one side's choices, multi-hot, in the order of KINDS."""
    picks = drafts.picks(side)
    first_pick = picks & (picks.cumsum(axis=1) == 1)
    masks = [picks, drafts.bans(side), first_pick, drafts.bans(1 - side)]
    return np.stack([drafts.multi_hot(heroes, mask).astype(np.int8) for mask in masks], axis=1)


def _top_heroes(stats: TeamStats, team_index: int, kind_index: int, names: Names, top: int) -> list[dict[str, Any]]:
    counts = stats.counts[team_index, kind_index]
    return [
        {
            "hero_id": int(stats.heroes[index]),
            "name": names[stats.heroes[index]],
            "matches": int(counts[index]),
            "rate": int(counts[index]) / int(stats.matches[team_index]),
            "field_rate": float(stats.base_rates[team_index, kind_index, index]),
        }
        for index in np.argsort(-counts, kind="stable")[:top]
        if counts[index] > 0
    ]
