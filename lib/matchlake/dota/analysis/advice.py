"""Asking a model about a live draft: which heroes are alike, and which is likely to be chosen next."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from matchlake.dota.analysis import models
from matchlake.dota.analysis.draft_requests import Board, Request
from matchlake.dota.analysis.recency import AsOf, newest_drafts
from matchlake.dota.heroes import Roster
from matchlake.dota.model import questions
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import DIRE, PADDING, TEAM_SIZE, UNKNOWN_TEAM, Drafts
from matchlake.dota.model.history import History
from matchlake.dota.model.questions import ALLY, BAN, COMPLETE, EITHER_BAN, ENEMY, PICK, UNAVAILABLE, Questions
from matchlake.dota.names import Names
from matchlake.lake.errors import UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel

log = logging.getLogger(__name__)

# Best first. Each hero has `hero_id`, `name`, `roles`, and its scores, such as `probability`.
Ranking = list[dict[str, Any]]


@dataclass(frozen=True)
class Adviser:
    """Puts a user's requests to a model, and names the heroes in its answers."""

    model: DraftModel
    roster: Roster
    history: History
    as_of: AsOf
    # Heroes that were asked about, but that no known draft has. Each is warned about once.
    new_heroes: set[int] = field(default_factory=set)

    @classmethod
    def of(
        cls, lake: LakeFolder, model_id: str | None, datasets: Sequence[str] | None, fresh: bool = True
    ) -> "Adviser":
        """With the history as it stands in the lake; unless it is not to be `fresh`, or the model reads none."""
        stored = models.use(lake, model_id, datasets, models.NETWORK)
        model = DraftModel.load(stored)
        newest = newest_drafts(lake, datasets) if fresh and model.reads_history else Drafts.empty()
        return cls.after(newest, stored, model, Roster.of(lake))

    @classmethod
    def after(cls, newest: Drafts, stored: StoredModel, model: DraftModel, roster: Roster) -> "Adviser":
        """With the history after these drafts."""
        history = model.history(newest)
        as_trained = AsOf.of(stored.manifest["newest_match_id"], patch="", start_time=None)
        return cls(model, roster, history, AsOf.of_drafts(history.drafts) if history.drafts else as_trained)

    def describe_data(self) -> str:
        if not self.model.reads_history:
            return f"This model knows the matches up to {self.as_of}, and reads no later ones."
        since = np.count_nonzero(self.history.drafts.match_id > self.model.recent.match_id[-1].clip(0))
        return f"The data goes up to {self.as_of}; {since:,} of its matches are newer than the model."

    def similar(self, hero: int, top: int) -> Ranking:
        """The heroes whose embeddings are nearest to this one's."""
        if hero not in self.model.heroes:
            raise UsageError(f"{self.roster.names[hero]} is new to this model; update it with matches that have it")
        similarities = self.model.similarities()[np.searchsorted(self.model.heroes, hero)]
        return ranking_of(self.roster, self.model.heroes, {"similarity": similarities}, top)

    def suggest(self, request: Request, top: int, role: str | None = None) -> Ranking:
        """The likeliest choices. A role narrows the list, but leaves each probability as it was."""
        logits = self.model.logits(self._question(request), self.history)[0, 0].astype(float)
        if np.isinf(logits).all():
            return []
        probabilities = np.where(np.isfinite(logits), _softmax(logits), -np.inf)
        return ranking_of(self.roster, self.history.heroes, {"probability": probabilities}, top, role)

    def warn_of_unknown_teams(self, request: Request, names: Names) -> None:
        for team in filter(None, _team_ids(request)):
            if self.model.reads_history and team not in self.history.drafts.teams:
                log.warning("No recent match is of %s, so its habits are left out", names[team])

    def _hero_id(self, id_or_name: int | str) -> int:
        """Find a hero, with a warning if no known draft has it."""
        hero = self.roster.hero_id(id_or_name)
        if hero not in self.history.heroes and hero not in self.new_heroes:
            self.new_heroes.add(hero)
            log.warning("%s is in no known draft: it counts as taken, and nothing more", self.roster.names[hero])
        return hero

    def _question(self, request: Request) -> Questions:
        """The request as a batch of one question."""
        board = request.board(self._hero_id, self.roster.names)
        return (
            self._ordered_question(request) if request.picks_bans is not None else _unordered_question(request, board)
        )

    def _ordered_question(self, request: Request) -> Questions:
        steps = sorted(request.picks_bans or [], key=lambda step: step.order or step.ord or step.step or 0)
        # The choice that comes next is one more step, with no hero yet.
        heroes = [self._hero_id(step.hero_id) for step in steps] + [PADDING]
        sides = [step.team for step in steps] + [request.team]
        is_pick = [step.is_pick for step in steps] + [request.is_pick]
        draft = Drafts.of_steps(
            np.array([heroes]), np.array([sides]), np.array([is_pick]), np.array([_team_ids(request)])
        )
        return questions.next_choices(draft).last()


def ranking_of(
    roster: Roster, heroes: np.ndarray, scores: dict[str, np.ndarray], top: int, role: str | None = None
) -> Ranking:
    """The heroes with the highest of the first scores, leaving out those at minus infinity, or without the role."""
    by = next(iter(scores.values()))
    is_listed = np.isfinite(by) & (np.isin(heroes, list(roster.with_role(role))) if role else True)
    in_order = np.argsort(-by, kind="stable")
    ranking = []
    for index in in_order[is_listed[in_order]][:top]:
        hero = int(heroes[index])
        described = {"hero_id": hero, "name": roster.names[hero], "roles": roster.roles.get(hero, [])}
        ranking.append(described | {name: float(values[index]) for name, values in scores.items()})
    return ranking


def _unordered_question(request: Request, board: Board) -> Questions:
    allies, enemies, bans = board
    radiant, dire = _team_ids(request)
    teams = (dire, radiant) if request.team == DIRE else (radiant, dire)
    task = BAN if request.is_pick is False else PICK
    # With the enemy's picks known this is a draft's next step; without, four allies are a team to complete.
    if task == PICK and len(allies) == TEAM_SIZE - 1 and len(enemies) < TEAM_SIZE - 1:
        return questions.unordered(COMPLETE, {ALLY: allies, UNAVAILABLE: enemies + bans}, teams)
    return questions.unordered(task, {ALLY: allies, ENEMY: enemies, EITHER_BAN: bans}, teams)


def _team_ids(request: Request) -> tuple[int, int]:
    return request.radiant_team_id or UNKNOWN_TEAM, request.dire_team_id or UNKNOWN_TEAM


def _softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max())
    return exponentials / exponentials.sum()
