"""Asking a model about a live draft: which heroes are alike, and which is likely to be chosen next."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from matchlake.dota.analysis.draft_requests import Request
from matchlake.dota.heroes import Names, Roster
from matchlake.dota.model import questions
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import DIRE, PADDING, TEAM_SIZE, UNKNOWN_TEAM, Drafts
from matchlake.dota.model.questions import ALLY, BAN, COMPLETE, EITHER_BAN, ENEMY, PICK, UNAVAILABLE, Questions
from matchlake.lake.errors import UsageError

log = logging.getLogger(__name__)

# Best first. Each hero has `hero_id`, `name`, `roles`, and its `probability` or `similarity`.
Ranking = list[dict[str, Any]]


@dataclass(frozen=True)
class Adviser:
    """Puts a user's requests to a model, and names the heroes in its answers."""

    model: DraftModel
    roster: Roster
    # Heroes that were asked about, but added after training. Each is warned about once.
    new_heroes: set[int] = field(default_factory=set)

    def similar(self, hero: int, top: int) -> Ranking:
        """The heroes whose embeddings are nearest to this one's."""
        if hero not in self.model.heroes:
            raise UsageError(f"{self.roster.names[hero]} is new to this model; train on matches that have it")
        similarities = self.model.similarities()[np.searchsorted(self.model.heroes, hero)]
        return self._ranking(similarities, "similarity", top)

    def suggest(self, request: Request, top: int, role: str | None = None) -> Ranking:
        """The likeliest choices. A role narrows the list, but leaves each probability as it was."""
        logits = self.model.logits(self._question(request))[0, 0].astype(float)
        if np.isinf(logits).all():
            return []
        is_listed = np.isfinite(logits)
        if role:
            is_listed &= np.isin(self.model.heroes, list(self.roster.with_role(role)))
        return self._ranking(np.where(is_listed, _softmax(logits), -np.inf), "probability", top)

    def team_id(self, name: str | None, team_names: Names) -> int | None:
        """Find a team, with a warning if the model has not seen it."""
        if not name:
            return None
        team = team_names.find(name)
        if team != UNKNOWN_TEAM and team not in self.model.history.teams:
            log.warning("The model has seen no match of %s, so its habits are left out", team_names[team])
        return team

    def _hero_id(self, id_or_name: int | str) -> int:
        """Find a hero, with a warning if the model has not seen it."""
        hero = id_or_name if isinstance(id_or_name, int) else self.roster.names.find(id_or_name)
        if hero not in self.model.heroes and hero not in self.new_heroes:
            self.new_heroes.add(hero)
            log.warning(
                "%s is new to this model: it counts as taken, but nothing else is known of it", self.roster.names[hero]
            )
        return hero

    def _ranking(self, scores: np.ndarray, score_name: str, top: int) -> Ranking:
        """The heroes with the highest scores, leaving out those at minus infinity."""
        ranking = []
        for index in np.argsort(-scores, kind="stable")[:top]:
            if np.isfinite(scores[index]):
                hero = int(self.model.heroes[index])
                name = self.roster.names[hero]
                roles = self.roster.roles.get(hero, [])
                ranking.append({"hero_id": hero, "name": name, "roles": roles, score_name: float(scores[index])})
        return ranking

    def _question(self, request: Request) -> Questions:
        """The request as a batch of one question."""
        has_lineups = request.allies is not None
        has_draft = request.picks_bans is not None
        if has_lineups == has_draft:
            raise UsageError("give either allies or picks_bans")
        question = self._ordered_question(request) if has_draft else self._unordered_question(request)
        self._require_legal(question)
        return question

    def _unordered_question(self, request: Request) -> Questions:
        allies = [self._hero_id(hero) for hero in request.allies or []]
        enemies = [self._hero_id(hero) for hero in request.enemies]
        bans = [self._hero_id(hero) for hero in request.bans]
        # Unlike the other lists, this one may repeat heroes.
        unavailable = dict.fromkeys(self._hero_id(hero) for hero in request.unavailable)
        bans += [hero for hero in unavailable if hero not in allies + enemies + bans]

        radiant, dire = _team_ids(request)
        teams = (dire, radiant) if request.team == DIRE else (radiant, dire)
        task = BAN if request.is_pick is False else PICK
        # With the enemy's picks known this is a draft's next step; without, four allies are a team to complete.
        if task == PICK and len(allies) == TEAM_SIZE - 1 and len(enemies) < TEAM_SIZE - 1:
            return questions.unordered(COMPLETE, {ALLY: allies, UNAVAILABLE: enemies + bans}, teams)
        return questions.unordered(task, {ALLY: allies, ENEMY: enemies, EITHER_BAN: bans}, teams)

    def _ordered_question(self, request: Request) -> Questions:
        if request.team is None or request.is_pick is None:
            raise UsageError("picks_bans needs team (0 or 1) and is_pick, for the choice that comes next")
        steps = sorted(request.picks_bans or [], key=lambda step: step.order or step.ord or step.step or 0)
        # The choice that comes next is one more step, with no hero yet.
        heroes = [self._hero_id(step.hero_id) for step in steps] + [PADDING]
        sides = [step.team for step in steps] + [request.team]
        is_pick = [step.is_pick for step in steps] + [request.is_pick]
        unused = np.zeros(1)
        draft = Drafts(
            match_id=unused,
            patch=unused,
            radiant_win=unused,
            teams=np.array([_team_ids(request)]),
            hero=np.array([heroes]),
            side=np.array([sides]),
            is_pick=np.array([is_pick]),
        )
        return questions.next_choices(draft).last()

    def _require_legal(self, question: Questions) -> None:
        heroes, counts = np.unique(question.hero[question.hero != PADDING], return_counts=True)
        repeated = heroes[counts > 1]
        if len(repeated):
            raise UsageError(f"{self.roster.names[repeated[0]]} is given twice; a draft has each hero once")
        ally_count = question.relations[0, 0, ALLY].sum()
        enemy_count = question.relations[0, 0, ENEMY].sum()
        if question.task[0, 0] != BAN:
            ally_count += 1
        if max(ally_count, enemy_count) > TEAM_SIZE:
            raise UsageError(f"a team has {TEAM_SIZE} heroes, so there is no room for this pick")


def _team_ids(request: Request) -> tuple[int, int]:
    return request.radiant_team_id or UNKNOWN_TEAM, request.dire_team_id or UNKNOWN_TEAM


def _softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max())
    return exponentials / exponentials.sum()
