"""One game's scheduled run. What is due follows from the lake itself, so a killed run is simply run again."""

import json
import logging
from dataclasses import dataclass
from typing import Any

import msgspec
from pyspark.sql import functions as F

from matchlake.dota.ingest.fetch import fetch
from matchlake.dota.ingest.opendota import Client
from matchlake.dota.ingest.routes import Scope
from matchlake.intake import ledger, sources
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.models import publishing as models
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import policy
from matchlake.pipeline.games import Game
from matchlake.pipeline.steps import Steps
from matchlake.quality import suites

log = logging.getLogger(__name__)


@dataclass
class Schedule:
    lake: Lake
    game: Game
    feed: Any

    def __post_init__(self) -> None:
        self.name = self.game.form.game
        self.steps = Steps(self.lake, self.name, self.feed.dataset)
        self.datasets = [self.feed.dataset, *(self.feed.retrain.also_datasets if self.feed.retrain else [])]
        self.validity = suites.load(f"{self.name}_validity", self.feed.validity_suite)
        self.shift = suites.load(f"{self.name}_shift", self.feed.shift_suite)
        if wanted := getattr(self.feed, "fetch", None):
            self.scope = Scope.of(wanted.patches, wanted.since, wanted.until, wanted.leagues, wanted.teams)
            self.client = Client(wanted.api_url)
        self.fetching: Any = wanted

    def plan(self) -> None:
        """What is due as the lake stands. New rows may make more due."""
        files, notes = self._due_files(), self._notes()
        if files:
            self.steps.note(
                "ingest",
                "planned",
                f"{len(files):,} new or changed file(s): " + ", ".join(f.location.name for f in files[:5]),
            )
        if self.fetching:
            self.steps.note(
                "fetch", "planned", f"the matches that {self.fetching.api_url} has and {self.feed.dataset} lacks"
            )
        if not (files or self.fetching) and self._is_settled(notes):
            return
        if current := self._current():
            self.steps.note(self.game.applying, "planned", f"any new rows, with model {current.id}")
        if self.feed.retrain and (challenger := self._challenger(notes)):
            self.steps.note("compare", "planned", f"model {challenger.id} against the current one")
        elif self.feed.retrain and (reason := self._reason_to_train() or (files and "if the new rows meet the policy")):
            self.steps.note("train", "planned", reason)

    def run(self) -> None:
        with self.steps.isolated("ingest"):
            if files := self._due_files():
                self.steps.take("ingest", lambda: self.game.ingest(files, self.validity))
        if self.fetching:
            self.steps.take(
                "fetch",
                lambda: fetch(
                    self.lake, self.client, self.scope, self.feed.dataset, self.fetching.route, self.validity
                ),
            )
        with self.steps.isolated("compare"):
            self._apply_and_retrain()

    def _apply_and_retrain(self) -> None:
        notes = self._notes()
        if self._is_settled(notes) or self.lake.read(self.game.form.table, dataset=self.feed.dataset).isEmpty():
            return
        self.game.derivation.refresh(self.lake)
        champion = self._crown(self._current())
        self._apply(champion, notes)
        if self.feed.retrain:
            winner = self._settle(champion, notes)
            if not self._challenger(notes) and (reason := self._reason_to_train()):
                log.info("Training, since %s", reason)
                self.steps.take("train", lambda: self.game.train(self.datasets))
                winner = self._settle(winner, notes)
            if winner != champion:
                self._apply(winner, notes)
        is_done = not self.steps.errors.keys() - {"ingest", "fetch"}
        self._keep(notes | {"settled": self._state() if is_done else None})

    def _apply(self, model: StoredModel | None, notes: dict[str, Any]) -> None:
        if model:
            self.steps.errors.pop(self.game.applying, None)  # A new model may clear what blocked the old one.
            self.steps.take(self.game.applying, lambda: self.game.apply(model, self.shift, notes))

    def _settle(self, champion: StoredModel | None, notes: dict[str, Any]) -> StoredModel | None:
        """The model that is current once any challenger has been judged."""
        challenger = self._challenger(notes)
        if not challenger:
            return champion
        winner, text = challenger, f"model {challenger.id} is the first, so it is current"
        if champion and champion != challenger:
            least = self.feed.retrain.min_test_games
            contest = self.game.contest(self.datasets, [champion, challenger], least)
            if not contest.scores:
                self.steps.note(
                    "compare",
                    "waiting",
                    f"model {challenger.id} waits: {contest.games} of the {least} games needed are new to both models",
                )
                return champion
            winner = challenger if contest.scores[1] < contest.scores[0] else champion
            text = (
                f"model {challenger.id} {'replaces' if winner == challenger else 'lost to'} {champion.id}: "
                f"{contest.metric} {contest.scores[1]:.4f} against {contest.scores[0]:.4f} on {contest.games:,} games"
            )
        self._crown(winner)
        notes["judged"] = challenger.id
        self._keep(notes)
        self.steps.note("compare", "done", text, {"current": winner.id, "promoted": winner == challenger})
        return winner

    def _crown(self, model: StoredModel | None) -> StoredModel | None:
        """Pinned, production is safe from the next experiment."""
        if model and registry.pinned(self.lake, self.name) != model.id:
            models.pin(self.lake, self.name, model.id)
        return model

    def _current(self) -> StoredModel | None:
        return registry.load(self.lake, self.name) if registry.current_id(self.lake, self.name) else None

    def _last_attempt(self) -> StoredModel | None:
        newest_first = (
            registry.load(self.lake, self.name, id_) for id_ in reversed(registry.model_ids(self.lake, self.name))
        )
        return next((model for model in newest_first if model.manifest["settings"]["scheduled"]), None)

    def _challenger(self, notes: dict[str, Any]) -> StoredModel | None:
        last = self._last_attempt()
        return last if last and last.id > notes.get("judged", "") else None

    def _baseline(self) -> StoredModel | None:
        return max(filter(None, (self._current(), self._last_attempt())), key=lambda model: model.id, default=None)

    def _reason_to_train(self) -> str | None:
        last, current, has_shifted = self._baseline(), self._current(), False
        if last and current and self.feed.retrain.on_shift:
            checks = self.lake.read(
                suites.CHECKS, dataset=self.feed.dataset, reference=f"model {current.id}", success=False
            )
            has_shifted = not checks.where(F.col("run_id") > last.id).isEmpty()
        return policy.reason_to_train(
            self.feed.retrain, last, self.datasets, self.game.labelled(self.datasets), has_shifted
        )

    def _due_files(self) -> list[sources.Source]:
        found = sources.find(self.feed.landing, self.game.form.kinds, self.lake.root, required=False)
        return ledger.changed(self.lake, self.name, self.feed.dataset, found)

    def _state(self) -> list[Any]:
        """While this stays the same, nothing past ingest can be due."""
        last = self._baseline()
        is_old = bool(last and self.feed.retrain and policy.is_old(self.feed.retrain, last))
        current = registry.current_id(self.lake, self.name)
        return [self.lake.version(self.game.form.table), current, is_old, msgspec.json.encode(self.feed).decode()]

    def _is_settled(self, notes: dict[str, Any]) -> bool:
        return notes.get("settled") == self._state()

    @property
    def _notes_file(self) -> Location:
        return self.lake.root / "_derived" / f"pipeline.{self.name}.json"

    def _notes(self) -> dict[str, Any]:
        return json.loads(self._notes_file.read()) if self._notes_file.exists() else {}

    def _keep(self, notes: dict[str, Any]) -> None:
        self._notes_file.write(json.dumps(notes).encode())
