"""Drafts as arrays, oldest first, and the questions that a model is asked about them."""

from dataclasses import dataclass, fields

import numpy as np

NO_ENTRY = -1
# How an entry of the draft bears on a question. The last three repeat the newest entry of a kind.
ALLY, ENEMY, OWN_BAN, ENEMY_BAN, SOME_BAN, UNAVAILABLE, LATEST_ALLY, LATEST_ENEMY, LATEST_BAN = range(9)
RELATIONS = 9
# What is asked for: the next pick, the next ban, or the hero that completes a team.
PICK, BAN, COMPLETE = range(3)
TEAM_SIZE = 5


@dataclass(frozen=True)
class Drafts:
    match_id: np.ndarray
    patch: np.ndarray
    # 1, 0, or NaN where unknown.
    radiant_win: np.ndarray
    # Radiant's and Dire's ids; 0 where unknown.
    teams: np.ndarray
    # These have a column for each step. A shorter draft is padded with NO_ENTRY as its hero and its side.
    hero: np.ndarray
    side: np.ndarray
    is_pick: np.ndarray

    def __len__(self) -> int:
        return len(self.match_id)

    def __getitem__(self, rows: slice | np.ndarray) -> "Drafts":
        return Drafts(*(getattr(self, field.name)[rows] for field in fields(self)))

    def marks(self, heroes: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """For each match and each of these hero ids (sorted), whether one of the marked entries has the hero."""
        found = np.zeros((len(self), len(heroes) + 1), np.float32)
        np.put_along_axis(found, np.where(entries, index_in(heroes, self.hero), len(heroes)), 1, axis=1)
        return found[:, :-1]

    def picks(self, side: int) -> np.ndarray:
        return self.is_pick & (self.side == side)

    def bans(self, side: int) -> np.ndarray:
        return ~self.is_pick & (self.side == side)


@dataclass(frozen=True)
class Questions:
    """Several questions about each of several drafts."""

    # (drafts, steps) hero ids, and (drafts, 2) team ids.
    hero: np.ndarray
    teams: np.ndarray
    # (drafts, questions, relations, steps)
    relations: np.ndarray
    # (drafts, questions): what is asked, which side chooses, and the hero id that was chosen or NO_ENTRY.
    task: np.ndarray
    side: np.ndarray
    answer: np.ndarray

    def taken(self, heroes: np.ndarray) -> np.ndarray:
        """(drafts, questions, heroes)"""
        is_hero = (self.hero[:, :, None] == heroes).astype(np.float32)
        return self.relations.any(axis=2).astype(np.float32) @ is_hero > 0

    def joined(self, other: "Questions") -> "Questions":
        both = (
            np.concatenate([getattr(self, name), getattr(other, name)], axis=1)
            for name in ("relations", "task", "side", "answer")
        )
        return Questions(self.hero, self.teams, *both)


def index_in(heroes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each id's index among the sorted heroes; one past the last for any other."""
    index = np.searchsorted(heroes, ids)
    return np.where(heroes[index.clip(max=len(heroes) - 1)] == ids, index, len(heroes))


def next_choices(drafts: Drafts) -> Questions:
    """One question for each step, from the steps before it."""
    steps = np.arange(drafts.hero.shape[1])
    is_earlier = (steps[:, None] > steps) & (drafts.hero != NO_ENTRY)[:, None, :]
    is_own, is_pick = drafts.side[:, :, None] == drafts.side[:, None, :], drafts.is_pick[:, None, :]
    relations = np.zeros((*is_own.shape[:2], RELATIONS, len(steps)), bool)
    for relation, holds in enumerate((is_own & is_pick, ~is_own & is_pick, is_own & ~is_pick, ~is_own & ~is_pick)):
        relations[:, :, relation] = holds & is_earlier
    kinds = relations[:, :, ALLY], relations[:, :, ENEMY], is_earlier & ~is_pick
    for relation, entries in zip((LATEST_ALLY, LATEST_ENEMY, LATEST_BAN), kinds, strict=True):
        relations[:, :, relation] = entries & (steps == (entries * steps).max(axis=2, keepdims=True))
    return Questions(
        drafts.hero, drafts.teams, relations, np.where(drafts.is_pick, PICK, BAN), drafts.side.clip(0), drafts.hero
    )


def completions(drafts: Drafts) -> Questions:
    """One question for each pick, from its four allies and which other heroes the draft took."""
    steps = np.arange(drafts.hero.shape[1])
    asked = np.argsort(~drafts.is_pick, axis=1, kind="stable")[:, : 2 * TEAM_SIZE]
    side, answer, is_pick = (
        np.take_along_axis(values, asked, axis=1) for values in (drafts.side, drafts.hero, drafts.is_pick)
    )
    is_other = (asked[:, :, None] != steps) & (drafts.hero != NO_ENTRY)[:, None, :]
    is_ally = drafts.is_pick[:, None, :] & (side[:, :, None] == drafts.side[:, None, :])
    relations = np.zeros((*asked.shape, RELATIONS, len(steps)), bool)
    relations[:, :, ALLY], relations[:, :, UNAVAILABLE] = is_other & is_ally, is_other & ~is_ally
    return Questions(
        drafts.hero,
        drafts.teams,
        relations,
        np.full(asked.shape, COMPLETE),
        side.clip(0),
        np.where(is_pick, answer, NO_ENTRY),
    )


def unordered(task: int, known: dict[int, list[int]], teams: tuple[int, int] = (0, 0)) -> Questions:
    """One question, from the heroes in each relation. The first team chooses."""
    hero = [hero for heroes in known.values() for hero in heroes] or [NO_ENTRY]
    relations = np.zeros((1, 1, RELATIONS, len(hero)), bool)
    relations[
        0, 0, [relation for relation, heroes in known.items() for _ in heroes], np.arange(sum(map(len, known.values())))
    ] = True
    return Questions(
        np.array([hero]), np.array([teams]), relations, np.array([[task]]), np.array([[0]]), np.array([[NO_ENTRY]])
    )
