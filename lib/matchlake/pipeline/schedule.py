"""One pipeline's scheduled run. What is due follows from the lake itself, so a killed run is simply run again."""

import contextlib
import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial

from matchlake.game import Retrain
from matchlake.lake import upkeep
from matchlake.lake.errors import FilesRefused, Shifted, UsageError, describe
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.pipeline import alerts, champions, delivery, exports, inflow, notes, policy, promotion, updates
from matchlake.pipeline.alerts import Condition
from matchlake.pipeline.delivery import Destination, Outbox
from matchlake.pipeline.landing import Landing
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.steps import Steps
from matchlake.quality.suites import Suite

log = logging.getLogger(__name__)
MAX_FILES_SHOWN = 5
INPUT_ENDINGS = {
    alerts.REFUSED_FILE: "The file was ingested or removed.",
    alerts.QUARANTINE_RISE: "The records were mended, or later ones are as usual.",
    alerts.QUIET_FEED: "Rows have come within quiet_hours.",
}


class Schedule:
    """Plans or takes the steps for one section of a pipeline file. Finding that nothing is due starts no JVM."""

    def __init__(self, pipeline: Pipeline, notify: list[str]) -> None:
        self.pipeline, self._notify = pipeline, notify
        self.lake, self.game, self.feed = pipeline.lake, pipeline.game, pipeline.feed
        self.steps = Steps(self.lake, self.game.name, self.feed.dataset)
        self._store_download: Callable[[Suite], Summary] | None = None

    def plan(self) -> None:
        """Note what is due as the lake stands. New rows may make more due."""
        feed, noted = self.feed, notes.load(self.lake, self.game.name, self.feed.dataset)
        files = [file for batch in Landing(self.pipeline, noted).due_batches() for file in batch]
        if files:
            names = ", ".join(file.name.rpartition("/")[2] for file in files[:MAX_FILES_SHOWN])
            self.steps.note("ingest", "planned", f"{len(files):,} new or changed file(s): {names}")
        if feed.service:
            self.steps.note(
                "fetch", "planned", f"the {self.game.rows} that {feed.service} has and {feed.dataset} lacks"
            )
        for number, setting in enumerate(self._notify, start=1):
            try:
                Destination(number, setting)
            except UsageError as error:  # No failure, since a person's shell may lack the scheduler's secrets.
                self.steps.note("notify", "waiting", describe(error))
        for problem in delivery.problems(self.pipeline.folder):
            self.steps.note("notify", "planned", problem)
        if unexported := exports.due(self.pipeline):
            self.steps.note("export", "planned", f"model {unexported.id}, or any that replaces it")
        if not files and not feed.service and noted.settled == self._state(self._source_versions()):
            return
        if champion := champions.champion(self.pipeline):
            self.steps.note(feed.apply_step, "planned", f"any new rows, with model {champion.id}")
        model = champion or champions.current(self.pipeline)
        if model and (reason := feed.reason_to_update(self.lake, model)) and not updates.obstacle(self.pipeline, model):
            self.steps.note("update", "planned", reason)
        if not feed.retrain:
            return
        for challenger in champions.challengers(self.pipeline, champion) if champion else []:
            self.steps.note("compare", "planned", f"model {challenger.id} against the current one")
        if reason := self._reason_to_train(feed.retrain, champion):
            self.steps.note("train", "planned", reason)
        elif files:
            self.steps.note("train", "planned", "if the new rows meet the policy")

    def download(self) -> None:
        """Call it before `run`, without the lock: an outside service may take long."""
        if self.feed.service:
            self._store_download = self.feed.download(self.lake)

    def run(self) -> None:
        """Take the steps that are due, and bring the alerts up to date. Call it with the lock held."""
        noted = notes.load(self.lake, self.game.name, self.feed.dataset)
        if noted.is_running:
            event = "The last run was killed before it ended, perhaps for want of memory or time."
            self._update_alerts([self._failure("run", event)], endings={})
        noted.is_running, noted.ran_at = True, datetime.now(UTC)
        noted.save(self.lake)
        try:
            self._take_steps(noted)
        except Exception as error:
            with contextlib.suppress(Exception):  # The store may be what failed; the next run then opens the alert.
                self._update_alerts([self._failure("run", f"The run failed: {describe(error)}")], endings={})
                self._finish(noted)
            raise
        self._finish(noted)

    def export(self) -> None:
        """Call it after `run`, without the lock."""
        exports.export_if_due(self.pipeline, self.steps)

    def send_alerts(self) -> None:
        """Call it without the lock. What cannot be sent waits for the next call; only a wrong setting fails a run."""
        self.steps.withdraw("notify", "waiting", UsageError.status)
        problems = []
        for number, setting in enumerate(self._notify, start=1):
            with self.steps.isolated("notify"):
                destination = Destination(number, setting)
                sent, problem = Outbox(self.pipeline.folder, destination).deliver(self.pipeline.read_alerts)
                if sent:
                    self.steps.note("notify", "done", f"{destination.name}: sent {sent:,} message(s)")
                if problem:
                    problems.append(f"{destination.name}: {problem}")
                    self.steps.note("notify", "waiting", problems[-1])
        delivery.note_problems(self.pipeline.folder, problems)

    def _take_steps(self, noted: notes.Notes) -> None:
        landing = Landing(self.pipeline, noted)
        with self.steps.isolated("ingest"):
            landing.ingest(self.steps)
        if self._store_download:
            self.steps.take("fetch", partial(self._store_download, self.pipeline.validity_suite))
        with self.steps.isolated("derive"):
            inflow.count(self.pipeline, noted)
            self._update_alerts(landing.conditions() + inflow.conditions(self.pipeline, noted), INPUT_ENDINGS)
            self._use_and_improve_model(noted)
        if self.steps.noted and self.lake.has_used_spark:  # Compaction may need the JVM, so it waits for one.
            with self.steps.isolated("compact"):
                upkeep.compact(self.lake, upkeep.COMMITS_BETWEEN_COMPACTIONS)
        failures = [
            self._failure(step, f"The {step} step failed: {describe(error)}")
            for step, error in self.steps.errors.items()
            if not isinstance(error, Shifted | FilesRefused)  # These have alerts of their own.
        ]
        endings = {alerts.FAILED_JOB: "A run has ended without this failure."}
        if not exports.due(self.pipeline):
            endings[alerts.FAILED_EXPORT] = "No export is due any more."
        self._update_alerts(failures, endings)

    def _use_and_improve_model(self, noted: notes.Notes) -> None:
        source = self.game.records.table
        # Taken first, so that an edit that someone makes during the run is not taken for handled.
        source_versions = self._source_versions()
        if noted.settled == self._state(source_versions):
            return
        noted.settled = None
        self.lake.derive_from(source)
        if self.lake.count(source, dataset=self.feed.dataset):
            self._watch_and_improve()
        else:
            self._update_alerts([], dict.fromkeys([alerts.SHIFT, alerts.PERFORMANCE_DROP], "The rows were deleted."))
            if noted.stored_rows:
                self._learn_other_records()
        if noted.stored_rows and self.steps.errors.keys() <= {"ingest", "fetch", "notify"}:
            noted.settled = self._state(source_versions)

    def _watch_and_improve(self) -> None:
        champion = champions.champion(self.pipeline)
        if champion:
            champions.pin(self.pipeline, champion)
            self._apply(champion)
        retrain = self.feed.retrain
        with self.steps.isolated("compare"):
            if champion and retrain:
                champion = self._hold_contests(retrain, champion)
            # Before training, so that a challenger meets a champion that knows as much.
            champion = champion and self._update(champion)
            if retrain:
                self._retrain(retrain, champion)
        # A pipeline with too few rows for a model of its own borrows the game's.
        if not champions.champion(self.pipeline) and (borrowed := champions.in_use(self.pipeline)):
            self._apply(borrowed)

    def _update(self, champion: StoredModel) -> StoredModel:
        """Gives the champion afterwards. Rows that a check has blocked are not learnt from."""
        is_blocked = self.feed.apply_step in self.steps.errors
        if not is_blocked and (updated := updates.update_if_due(self.pipeline, champion, self.steps)):
            self._apply(updated)
            return updated
        return champion

    def _learn_other_records(self) -> None:
        """A dataset with none of the game's main records has no checks or contests. Its model is only kept fresh."""
        model = champions.current(self.pipeline)
        if model:
            champions.pin_current(self.lake, model.game)
        if model and self.feed.dataset in model.manifest["datasets"]:
            updates.update_if_due(self.pipeline, model, self.steps)
        elif self.feed.retrain and (trained := self.steps.take("train", lambda: self.feed.train(self.lake))):
            champions.promote(self.pipeline, registry.load(self.lake, self.game.name, trained.details["model_id"]))

    def _apply(self, model: StoredModel) -> None:
        from matchlake.pipeline.watch import apply_model

        step = self.feed.apply_step
        self.steps.errors.pop(step, None)  # A new model may clear what blocked the old one.
        self.steps.take(step, lambda: apply_model(self.pipeline, model))

    def _retrain(self, retrain: Retrain, champion: StoredModel | None) -> None:
        """A contest that waits for games holds up no training."""
        reason = self._reason_to_train(retrain, champion)
        if not reason:
            return
        log.info("Training, since %s", reason)
        trained = self.steps.take("train", lambda: self.feed.train(self.lake))
        if trained and champion:
            self._hold_contests(retrain, champion)
        elif trained:
            first = registry.load(self.lake, self.game.name, trained.details["model_id"])
            champions.promote(self.pipeline, first)
            details = {"current": first.id, "promoted": True, "outcome": "promoted"}
            self.steps.note("compare", "done", f"model {first.id} is the first, so it is the champion", details)
            self._apply(first)

    def _hold_contests(self, retrain: Retrain, champion: StoredModel) -> StoredModel:
        winner = promotion.hold_contests(self.pipeline, retrain, champion, self.steps)
        if winner != champion:
            self._apply(winner)
        return winner

    def _reason_to_train(self, retrain: Retrain, champion: StoredModel | None) -> str | None:
        last = champions.last_attempt(self.pipeline, champion) if champion else None
        labelled = self.feed.count_labelled(self.lake)
        open_alerts = alerts.still_open(self.pipeline.read_alerts())
        return policy.reason_to_train(retrain, last, self.feed.training_datasets, labelled, open_alerts)

    def _source_versions(self) -> list[int]:
        return [self.lake.version(records.table) for records in self.game.formats]

    def _state(self, source_versions: list[int]) -> str:
        """While this stays the same, nothing past ingest can be due."""
        champion, retrain = champions.champion(self.pipeline), self.feed.retrain
        deadlines = []
        if champion and retrain:
            for model in [
                *champions.challengers(self.pipeline, champion),
                champions.last_attempt(self.pipeline, champion),
            ]:
                waits = policy.has_waited(retrain, model), policy.is_out_of_time(retrain, model, test_games=0)
                deadlines.append((model.id, waits, policy.is_old(retrain, model)))
        derived = [self.lake.version(table) for table in (self.game.derivation.target, *self.game.derivation.results)]
        models = registry.current_id(self.lake, self.game.name, self.feed.dataset), champion and champion.id
        return notes.fingerprint(source_versions, derived, models, deadlines, self.feed, self.pipeline.shift_suite)

    def _failure(self, step: str, event: str) -> Condition:
        again = self.pipeline.command("run", str(self.pipeline.file), "--verbose")
        remedy = f"Each run tries again. To see more: {again}"
        return Condition(alerts.FAILED_JOB, event, remedy, alerts.CRITICAL, subject=step)

    def _update_alerts(self, conditions: list[Condition], endings: Mapping[str, str]) -> None:
        with self.steps.isolated("alert"):
            self.pipeline.update_alerts(conditions, endings)

    def _finish(self, noted: notes.Notes) -> None:
        noted.is_running = False
        self.lake.run.lock.verify()
        noted.save(self.lake)
