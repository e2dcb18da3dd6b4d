"""A model on plain records: the lines that `dota odds --file` and `dota suggest --file` take, by the same code."""

import logging
from collections.abc import Callable
from typing import Any, Literal, Self

import msgspec
import numpy as np

from matchlake.dota.analysis import win_levels
from matchlake.dota.analysis.advice import Adviser, Ranking
from matchlake.dota.analysis.draft_requests import Matchup, Request
from matchlake.dota.analysis.odds import Level, Oddsmaker
from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import DIRE, RADIANT, Drafts
from matchlake.dota.model.win_model import WinModel
from matchlake.dota.serving.lake_state import LakeState
from matchlake.lake.errors import DataRefused, UsageError
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.models.server import Records, Server, json_texts
from matchlake.lake.plugins import Plugins

log = logging.getLogger(__name__)
TOP = 10
type Record = dict[str, Any]


class DotaServer(Server):
    inputs = dict.fromkeys([*Matchup.__struct_fields__, *Request.__struct_fields__], "any")
    outputs = {"radiant_win_probability": "double", "heroes": "any", "probabilities": "any"}  # noqa: RUF012

    def __init__(self, stored: StoredModel, state: LakeState) -> None:
        self.stored, self._state, self._parts = stored, state, WinModel.load(stored)
        roster, parts = Roster.of_rows(state.heroes, state.nicknames), self._parts
        self._adviser = None
        if DraftModel.is_in(stored):
            model = DraftModel.load(stored)
            self._adviser = Adviser.after(
                state.newest if model.reads_history else Drafts.empty(), stored, model, roster
            )
        self._oddsmakers: dict[Level, Oddsmaker] = {}
        if parts.public and parts.public_effects:
            self._oddsmakers["public"] = Oddsmaker.for_public(roster, parts.public, parts.public_effects, state.lapse)
        if parts.league:
            self._oddsmakers["league"] = win_levels.for_league(
                stored, parts.league, roster, state.newest, lambda: state.results
            )
        if state.lapse:
            log.warning("In public matches heroes count for nothing, since %s", state.lapse)

    @classmethod
    def load(cls, lake: LakeFolder, stored: StoredModel, suite: Record | None = None) -> Self:
        return cls(stored, LakeState.of(lake, WinModel.load(stored)))

    @classmethod
    def load_exported(cls, stored: StoredModel, plugins: Plugins) -> Self:
        return cls(stored, LakeState.load(stored.folder))

    def predict(self, records: Records, level: Level | None = None) -> np.ndarray:
        """The chance that Radiant wins, for records with `radiant` and `dire`, or with `picks_bans`."""
        return np.array(_answer_each(records, lambda record: self._radiant_wins(record, level)), float)

    def suggest(
        self,
        records: Records,
        top: int = TOP,
        role: str | None = None,
        by: Literal["choice", "win"] = "choice",
        level: Level | None = None,
    ) -> list[Ranking]:
        """For each draft, the heroes that are likeliest to be chosen next, or that add most to the chance of a win."""
        if by not in ("choice", "win") or top < 1:
            raise UsageError("`by` is choice or win, and `top` is at least 1")
        return _answer_each(records, lambda record: self._suggest(record, top, role, by, level))

    def answers(self, records: Records) -> dict[str, Any]:
        """A record that has `allies` or `is_pick` asks for the next choice, and any other for the chance."""

        def answer(record: Record) -> Record:
            if not record.keys() & {"allies", "is_pick"}:
                return {"radiant_win_probability": self._radiant_wins(record, None)}
            ranking = self._suggest(record, TOP, None, "choice", None)
            heroes, probabilities = ([hero[name] for hero in ranking] for name in ("hero_id", "probability"))
            return {"heroes": heroes, "probabilities": probabilities}

        answers = _answer_each(records, answer)
        return {name: [answer.get(name) for answer in answers] for name in self.outputs}

    def example(self) -> Record:
        for oddsmaker in self._oddsmakers.values():
            return {"radiant": oddsmaker.effects.heroes[:2].tolist(), "dire": oddsmaker.effects.heroes[2:4].tolist()}
        return {"allies": DraftModel.load(self.stored).heroes[:2].tolist()}

    def further_files(self) -> dict[str, bytes]:
        return self._state.files()

    def _radiant_wins(self, record: Record, level: Level | None) -> float:
        if "picks_bans" in record and not record.keys() & {"radiant", "dire"}:
            steps = msgspec.convert({"picks_bans": record["picks_bans"]}, Request, strict=False).picks_bans or []
            for name, side in (("radiant", RADIANT), ("dire", DIRE)):
                record[name] = [step.hero_id for step in steps if step.is_pick and step.team == side]
        matchup = msgspec.convert(record, Matchup, strict=False)
        return self._oddsmaker(matchup, level).radiant_wins(matchup)

    def _suggest(self, record: Record, top: int, role: str | None, by: str, level: Level | None) -> Ranking:
        request = msgspec.convert(record, Request, strict=False)
        adviser = self._oddsmaker(request, level) if by == "win" else self._adviser
        if not adviser:
            raise UsageError(f"model {self.id} has no network for drafts")
        return adviser.suggest(request, top, role)

    def _oddsmaker(self, question: Matchup | Request, level: Level | None) -> Oddsmaker:
        """Each record has a level of its own, so its answer does not depend on the others."""
        chosen = level or win_levels.level_for(self._parts, win_levels.implied_level([question]))
        if chosen not in self._oddsmakers:
            raise UsageError(f"model {self.id} has no win chances for {chosen} matches")
        return self._oddsmakers[chosen]


def _answer_each[Answer](records: Records, answer: Callable[[Record], Answer]) -> list[Answer]:
    answers = []
    for number, text in enumerate(json_texts(records), 1):
        try:
            record = msgspec.json.decode(text, type=dict)
            # In a table, each row has the columns of the others.
            answers.append(answer({name: value for name, value in record.items() if value is not None}))
        except (msgspec.MsgspecError, UsageError, UnicodeError, RecursionError) as error:
            raise DataRefused(f"record {number:,} cannot be answered: {error}") from error
    return answers
