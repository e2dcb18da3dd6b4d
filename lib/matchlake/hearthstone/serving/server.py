"""A win model on plain snapshots. They are parsed and judged as ingest does it, and scored as `score` does."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from matchlake.hearthstone.features.extraction import HERO_FIELDS, STATS_FIELDS
from matchlake.hearthstone.ingest import snapshots
from matchlake.hearthstone.model.members import ENGINES
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.intake.format import Parsed
from matchlake.lake.errors import DataRefused
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.models.server import Records, Server, json_texts
from matchlake.lake.plugins import Plugin, Plugins
from matchlake.quality import suites
from matchlake.quality.rules import Rule, check_rules, is_null, reasons_to_reject, rules_of
from matchlake.quality.suites import Suite

VALIDITY_SUITE = "hearthstone_validity"
SUITE_FILE = "validity_suite.json"
BATCH_ROWS = 8192


@dataclass(frozen=True, repr=False)
class HearthstoneServer(Server):
    inputs = {"turn": "long"} | dict.fromkeys(["player", "opponent", "player_extras", "opponent_extras"], "any")
    required_inputs = ("turn", "player", "opponent")
    outputs = {"win_probability": "double", "has_unseen_cards": "boolean"}  # noqa: RUF012

    stored: StoredModel
    model: WinModel
    suite: Suite

    def __post_init__(self) -> None:
        for member in self.model.members.values():
            member.predictors()  # So that the first answer is as quick as the rest, and a fault shows now.

    @classmethod
    def load(cls, lake: LakeFolder, stored: StoredModel, suite: Suite | None = None) -> Self:
        model = WinModel.load(stored, lake.plugins)
        if suite:
            check_rules(rules_of(suite), snapshots.SNAPSHOT_FILES.facts_of_empty_record())
        return cls(stored, model, suite or suites.load(VALIDITY_SUITE))

    @classmethod
    def load_exported(cls, stored: StoredModel, plugins: Plugins) -> Self:
        return cls(stored, WinModel.load(stored, plugins), json.loads((stored.folder / SUITE_FILE).read()))

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of(self.suite)

    def predict(self, records: Records) -> np.ndarray:
        """For each snapshot, the probability that its player wins. An invalid one raises, with ingest's reason."""
        return self.answers(records)["win_probability"]

    def answers(self, records: Records) -> dict[str, Any]:
        texts = json_texts(records)
        probability, has_unseen_cards = np.zeros(len(texts)), np.zeros(len(texts), bool)
        for start in range(0, len(texts), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            parsed = snapshots.parse(pa.array(texts[rows], pa.large_binary()))
            probability[rows], has_unseen_cards[rows], reasons = self.score(parsed)
            for index in np.flatnonzero(~is_null(reasons)):
                raise DataRefused(f"record {start + index + 1:,} is invalid: {reasons[index]}")
        return {"win_probability": probability, "has_unseen_cards": has_unseen_cards}

    def score(self, parsed: Parsed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each record: the probability, or NaN; whether it has an unseen card; and any reason to reject it."""
        reasons = reasons_to_reject(self.rules, parsed.facts)
        is_valid = is_null(reasons)
        probability, has_unseen_cards = np.full(len(reasons), np.nan), np.zeros(len(reasons), bool)
        if is_valid.any():
            encoded = self.model.encoder.encode_snapshots(
                parsed.rows if is_valid.all() else parsed.rows.filter(is_valid)
            )
            probability[is_valid], has_unseen_cards[is_valid] = self.model.predict(encoded), encoded.has_unseen_cards
        return probability, has_unseen_cards, reasons

    def example(self) -> dict[str, Any]:
        hero = dict.fromkeys(HERO_FIELDS, 0) | {"hp": 30, "special_skill_used": False}
        side = {"hero": hero, "stats": dict.fromkeys(STATS_FIELDS, 0) | {"deck_count": 30}, "played_cards": []}
        return {"turn": 1, "player": side | {"hand": []}, "opponent": side}

    def further_files(self) -> dict[str, bytes]:
        return {SUITE_FILE: json.dumps(self.suite).encode()}

    def libraries(self) -> set[str]:
        return {"scipy"}.union(*(ENGINES[member.engine].libraries for member in self.model.members.values()))

    def plugins(self) -> set[Plugin]:
        return {part.plugin for part in self.model.parts}
