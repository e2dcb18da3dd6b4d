"""One game's scheduled run. What is due follows from the lake itself, so a killed run is simply run again."""

import logging
from typing import Any

import msgspec

from matchlake.game import Feed, Game, Retrain
from matchlake.intake import ledger
from matchlake.intake.files.finding import find
from matchlake.intake.files.sources import Source
from matchlake.intake.request import Request
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import policy, promotion
from matchlake.pipeline.steps import Steps
from matchlake.quality import suites
from matchlake.quality.profile import reference_name

log = logging.getLogger(__name__)
MAX_FILES_SHOWN = 5


class Schedule:
    """Plans or takes the steps for one section of a pipeline file. Finding that nothing is due starts no JVM."""

    def __init__(self, lake: Lake, game: Game, feed: Feed) -> None:
        self.lake, self.game, self.feed = lake, game, feed
        self.steps = Steps(lake, game.name, feed.dataset)
        self._validity_suite = suites.load(f"{game.name}_validity", feed.validity_suite)
        self._shift_suite = suites.load(f"{game.name}_shift", feed.shift_suite)
        self._notes_file = lake.notes / f"pipeline.{game.name}.json"
        # `judged` is the last challenger that was compared, and `settled` the lake's state after the last full run.
        self._notes: dict[str, Any] = {}

    def plan(self) -> None:
        """Note what is due as the lake stands. New rows may make more due."""
        feed, files = self.feed, self._due_files()
        self._notes = self._notes_file.read_note()
        if files:
            names = ", ".join(file.name.rpartition("/")[2] for file in files[:MAX_FILES_SHOWN])
            self.steps.note("ingest", "planned", f"{len(files):,} new or changed file(s): {names}")
        if feed.service:
            self.steps.note(
                "fetch", "planned", f"the {self.game.rows} that {feed.service} has and {feed.dataset} lacks"
            )
        if not files and not feed.service and self._is_settled():
            return
        if champion := promotion.champion(self.lake, self.game.name):
            self.steps.note(feed.apply_step, "planned", f"any new rows, with model {champion.id}")
        if not feed.retrain:
            return
        if challenger := self._challenger():
            self.steps.note("compare", "planned", f"model {challenger.id} against the current one")
        elif reason := self._reason_to_train(feed.retrain):
            self.steps.note("train", "planned", reason)
        elif files:
            self.steps.note("train", "planned", "if the new rows meet the policy")

    def run(self) -> None:
        """Take the steps that are due. Call it with the lock held."""
        self._notes = self._notes_file.read_note()
        with self.steps.isolated("ingest"):
            if files := self._due_files():
                request = Request(self.feed.dataset, files, self._validity_suite, may_hold_nothing=True)
                self.steps.take("ingest", lambda: self.feed.ingest(self.lake, request))
        if self.feed.service:
            self.steps.take("fetch", lambda: self.feed.fetch_new(self.lake, self._validity_suite))
        source = self.game.records.table
        with self.steps.isolated("derive"):
            if self._is_settled():
                return
            # Taken first, so that an edit that someone makes during the run is not taken for handled.
            source_version = self.lake.version(source)
            self.lake.derive_from(source)
            if self.lake.count(source, dataset=self.feed.dataset):
                with self.steps.isolated("compare"):
                    self._apply_and_retrain(source_version)

    def _apply_and_retrain(self, source_version: int) -> None:
        champion = promotion.champion(self.lake, self.game.name)
        if champion:
            promotion.promote(self.lake, champion)
            self._apply(champion)
        if self.feed.retrain:
            self._retrain(self.feed.retrain)
            winner = promotion.champion(self.lake, self.game.name)
            if winner and winner != champion:
                self._apply(winner)
        is_done = self.steps.errors.keys() <= {"ingest", "fetch"}
        self._notes["settled"] = self._state(source_version) if is_done else None
        self._notes_file.write_note(self._notes)

    def _apply(self, model: StoredModel) -> None:
        step = self.feed.apply_step
        self.steps.errors.pop(step, None)  # A new model may clear what blocked the old one.
        self.steps.take(step, lambda: self.feed.apply_model(self.lake, model, self._shift_suite, self._notes))

    def _retrain(self, retrain: Retrain) -> None:
        """There is one challenger at a time: while it waits for games to be judged on, no other is trained."""
        self._judge_challenger(retrain)
        if not self._challenger() and (reason := self._reason_to_train(retrain)):
            log.info("Training, since %s", reason)
            self.steps.take("train", lambda: self.feed.train(self.lake))
            self._judge_challenger(retrain)

    def _judge_challenger(self, retrain: Retrain) -> None:
        challenger = self._challenger()
        if not challenger:
            return
        champion = promotion.champion(self.lake, self.game.name)
        winner, verdict = promotion.judge(self.lake, self.feed, champion, challenger, retrain.min_test_games)
        if not winner:
            self.steps.note("compare", "waiting", verdict)
            return
        promotion.promote(self.lake, winner)
        self._notes["judged"] = challenger.id
        self._notes_file.write_note(self._notes)
        self.steps.note("compare", "done", verdict, {"current": winner.id, "promoted": winner == challenger})

    def _challenger(self) -> StoredModel | None:
        """The model that a scheduled run has trained, and none has judged yet."""
        model = promotion.last_scheduled(self.lake, self.game.name)
        return model if model and model.id > self._notes.get("judged", "") else None

    def _reason_to_train(self, retrain: Retrain) -> str | None:
        last = promotion.last_attempt(self.lake, self.game.name)
        has_shifted = retrain.on_shift and last is not None and self._has_shifted_since(last)
        labelled = self.feed.count_labelled(self.lake)
        return policy.reason_to_train(retrain, last, self.feed.training_datasets, labelled, has_shifted)

    def _has_shifted_since(self, model: StoredModel) -> bool:
        """Whether a critical check against the current model has failed since this one was trained."""
        reference = reference_name(registry.current_id(self.lake, self.game.name) or "")
        failed = self.lake.read_arrow(
            suites.CHECKS, ["run_id", "severity"], dataset=self.feed.dataset, reference=reference, success=False
        )
        return any(
            row["run_id"] > model.id and row["severity"] in (None, suites.CRITICAL) for row in failed.to_pylist()
        )

    def _due_files(self) -> list[Source]:
        landed = find(self.feed.landing, self.game.records.kinds, self.lake, required=False)
        return ledger.new_or_changed(self.lake, self.game.name, self.feed.dataset, landed)

    def _state(self, source_version: int) -> list[Any]:
        """While this stays the same, nothing past ingest can be due."""
        last = promotion.last_attempt(self.lake, self.game.name)
        is_old = bool(last and self.feed.retrain and policy.is_old(self.feed.retrain, last))
        derived = [self.game.derivation.target, *self.game.derivation.results]
        return [
            source_version,
            [self.lake.version(table) for table in derived],
            registry.current_id(self.lake, self.game.name),
            is_old,
            msgspec.json.encode(self.feed).decode(),
        ]

    def _is_settled(self) -> bool:
        return self._notes.get("settled") == self._state(self.lake.version(self.game.records.table))
