"""The examples that a model ranks heroes for. A question is a task, and the part of a draft that is known."""

from dataclasses import dataclass, replace

import numpy as np

from matchlake.dota.model.drafts import PADDING, RADIANT, TEAM_SIZE, Drafts

# Tasks: predict the next pick, the next ban, or the hero that completes a team.
TASK_COUNT = 3
PICK, BAN, COMPLETE = range(TASK_COUNT)

# Relations: what a known step is to the side that chooses.
ALLY = 0
ENEMY = 1
OWN_BAN = 2
ENEMY_BAN = 3
EITHER_BAN = 4  # Banned, but it is not known by whom.
UNAVAILABLE = 5  # Picked by the enemy or banned; it is not known which.
LATEST_ALLY = 6  # These three repeat the newest step of their kind.
LATEST_ENEMY = 7
LATEST_BAN = 8
RELATION_COUNT = 9
BAN_RELATIONS = [OWN_BAN, ENEMY_BAN, EITHER_BAN]


@dataclass(frozen=True)
class Questions:
    """A batch of drafts, with the same number of questions about each."""

    # (drafts, steps): hero ids.
    hero: np.ndarray
    # (drafts, 2): Radiant's and Dire's team ids.
    teams: np.ndarray
    # (drafts, questions, relations, steps): a mask of the steps in each relation. A step in none is hidden.
    relations: np.ndarray
    # (drafts, questions): the task, the side that chooses, and the hero id that it chose (PADDING if none).
    task: np.ndarray
    side: np.ndarray
    target: np.ndarray

    def taken(self, heroes: np.ndarray) -> np.ndarray:
        """(drafts, questions, heroes): whether the hero is known to be picked or banned already."""
        is_known_step = self.relations.any(axis=2).astype(np.float32)
        one_hot = (self.hero[:, :, None] == heroes).astype(np.float32)
        return is_known_step @ one_hot > 0

    def concatenate(self, other: "Questions") -> "Questions":
        """These questions, followed by others about the same drafts."""
        return replace(
            self,
            relations=np.concatenate([self.relations, other.relations], axis=1),
            task=np.concatenate([self.task, other.task], axis=1),
            side=np.concatenate([self.side, other.side], axis=1),
            target=np.concatenate([self.target, other.target], axis=1),
        )

    def last(self) -> "Questions":
        """Only the last question about each draft."""
        return replace(
            self,
            relations=self.relations[:, -1:],
            task=self.task[:, -1:],
            side=self.side[:, -1:],
            target=self.target[:, -1:],
        )

    def without_teams(self) -> "Questions":
        return replace(self, teams=np.zeros_like(self.teams))


def next_choices(drafts: Drafts) -> Questions:
    """One question for each step: given the steps before it, which hero is picked or banned?"""
    draft_count, step_count = drafts.hero.shape
    steps = np.arange(step_count)
    # These masks broadcast to (drafts, questions, steps).
    is_earlier = (steps[:, None] > steps) & drafts.is_step[:, None, :]
    is_own = drafts.side[:, :, None] == drafts.side[:, None, :]
    earlier_picks = is_earlier & drafts.is_pick[:, None, :]
    earlier_bans = is_earlier & ~drafts.is_pick[:, None, :]

    relations = np.zeros((draft_count, step_count, RELATION_COUNT, step_count), bool)
    relations[:, :, ALLY] = earlier_picks & is_own
    relations[:, :, ENEMY] = earlier_picks & ~is_own
    relations[:, :, OWN_BAN] = earlier_bans & is_own
    relations[:, :, ENEMY_BAN] = earlier_bans & ~is_own
    relations[:, :, LATEST_ALLY] = _latest(relations[:, :, ALLY])
    relations[:, :, LATEST_ENEMY] = _latest(relations[:, :, ENEMY])
    relations[:, :, LATEST_BAN] = _latest(earlier_bans)
    task = np.where(drafts.is_pick, PICK, BAN)
    return Questions(drafts.hero, drafts.teams, relations, task, side=drafts.side.clip(0), target=drafts.hero)


def completions(drafts: Drafts) -> Questions:
    """One question for each pick: given its four allies and which other heroes the draft took, which hero is it?"""
    step_count = drafts.hero.shape[1]
    # (drafts, questions): the step that each question hides. The sort brings the picks to the front.
    hidden_step = np.argsort(~drafts.is_pick, axis=1, kind="stable")[:, : 2 * TEAM_SIZE]
    side = np.take_along_axis(drafts.side, hidden_step, axis=1)
    hero = np.take_along_axis(drafts.hero, hidden_step, axis=1)
    is_pick = np.take_along_axis(drafts.is_pick, hidden_step, axis=1)

    is_shown = (hidden_step[:, :, None] != np.arange(step_count)) & drafts.is_step[:, None, :]
    is_ally = drafts.is_pick[:, None, :] & (side[:, :, None] == drafts.side[:, None, :])
    relations = np.zeros((*hidden_step.shape, RELATION_COUNT, step_count), bool)
    relations[:, :, ALLY] = is_shown & is_ally
    relations[:, :, UNAVAILABLE] = is_shown & ~is_ally
    task = np.full(hidden_step.shape, COMPLETE)
    target = np.where(is_pick, hero, PADDING)
    return Questions(drafts.hero, drafts.teams, relations, task, side=side.clip(0), target=target)


def unordered(task: int, heroes_by_relation: dict[int, list[int]], teams: tuple[int, int]) -> Questions:
    """A single question about a draft whose order is unknown. The first of the teams chooses."""
    steps = [(relation, hero) for relation, heroes in heroes_by_relation.items() for hero in heroes]
    hero_ids = [hero for _, hero in steps] or [PADDING]
    relations = np.zeros((1, 1, RELATION_COUNT, len(hero_ids)), bool)
    for step, (relation, _) in enumerate(steps):
        relations[0, 0, relation, step] = True
    return Questions(
        hero=np.array([hero_ids]),
        teams=np.array([teams]),
        relations=relations,
        task=np.array([[task]]),
        side=np.array([[RADIANT]]),
        target=np.array([[PADDING]]),
    )


def _latest(mask: np.ndarray) -> np.ndarray:
    """Keep only the last true step of each question's mask."""
    steps = np.arange(mask.shape[2])
    last_step = (mask * steps).max(axis=2, keepdims=True)
    return mask & (steps == last_step)
