"""Watches a model as rows arrive: adds them to what it remembers, and judges shift and performance on the sums."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from matchlake.game import Retrain
from matchlake.lake.derived import arrivals
from matchlake.lake.derived.changes import changes_since
from matchlake.lake.errors import Shifted
from matchlake.lake.models import registry
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary
from matchlake.pipeline import memory
from matchlake.pipeline.alerts import CRITICAL, PERFORMANCE_DROP, SHIFT, WARNING, Condition
from matchlake.pipeline.memory import Finding, Monitor, Period
from matchlake.pipeline.notes import fingerprint
from matchlake.pipeline.pipeline import Pipeline
from matchlake.quality import drift, gathered, performance, profile, suites
from matchlake.quality.observer import NewRows, by_bucket
from matchlake.quality.performance import PERFORMANCE

log = logging.getLogger(__name__)
# An edit within both limits, such as a game that was joined after a reconnect, leaves the counts as they are.
SLIGHT_SHARE = 0.01
SLIGHT_GAMES = 20
# A few games can raise an alert, and to delete them must close it.
SLIGHT_GAMES_IN_ALERT = 2


def apply_model(pipeline: Pipeline, model: StoredModel) -> Summary:
    """Check the new rows, measure the model on the newly labelled ones, update the alerts, and score."""
    watch = Watch(pipeline, model)
    summaries = watch.catch_up()
    ending = f"The model in use is {model.id}, and its games do not show this."
    pipeline.update_alerts(watch.conditions(), {SHIFT: ending, PERFORMANCE_DROP: ending})
    shift = watch.memory.shift.finding
    if pipeline.feed.fail_on_shift and shift and shift.is_critical:
        message = f"{pipeline.dataset} has shifted from model {model.id}, and fail_on_shift is set"
        raise Shifted(message, "\n".join(summary.text for summary in summaries) or shift.text)
    if scored := watch.observer.score(pipeline.dataset, model):
        summaries.append(scored)
    details = {name: value for summary in summaries for name, value in summary.details.items()}
    details |= {"model_id": model.id, "shifted": bool(shift)}
    pipeline.lake.run.details.update(details)
    text = "\n".join(summary.text for summary in summaries)
    return Summary(text or f"{pipeline.dataset}: nothing is new to model {model.id}", details)


class Watch:
    def __init__(self, pipeline: Pipeline, model: StoredModel) -> None:
        self.pipeline, self.model = pipeline, model
        self.lake, self.dataset = pipeline.lake, pipeline.dataset
        self.observer = pipeline.feed.observer(self.lake)
        self.memory = memory.load(pipeline.folder, model.id)
        if self.memory.version is None and model.parent:
            self.memory = memory.inherit(pipeline.folder, model.parent)
        self._reference = profile.of_model(model)
        self._now = datetime.now(UTC)

    def catch_up(self) -> list[Summary]:
        """Count what has arrived since the last run, and judge again."""
        lake, remembered = self.lake, self.memory
        self._store_period()  # The last run may have been killed before it did.
        versions = lake.version(self.observer.table), lake.version(self.pipeline.game.records.table)
        thresholds = fingerprint(self.pipeline.shift_suite, self.pipeline.feed.performance_drop)
        has_new_thresholds = thresholds != remembered.thresholds
        if versions == (remembered.version, remembered.source_version) and not has_new_thresholds:
            return []
        if has_new_thresholds:
            remembered.shift.finding = remembered.performance.finding = None

        checked_games, measured_games = self._count()
        summaries = []
        if remembered.shift.windows and (checked_games is not None or has_new_thresholds):
            summaries.append(self._judge_shift(checked_games or 0))
        if remembered.performance.windows and (measured_games is not None or has_new_thresholds):
            summaries.append(self._judge_performance(measured_games or 0))

        remembered.version, remembered.source_version = versions
        remembered.thresholds = thresholds
        lake.run.lock.verify()
        memory.save(self.pipeline.folder, self.model.id, remembered)
        self._store_period()
        return summaries

    def conditions(self) -> list[Condition]:
        policy = self.pipeline.feed.retrain
        conditions = []
        for kind, finding, is_in_policy in (
            (SHIFT, self.memory.shift.finding, policy and policy.on_shift),
            (PERFORMANCE_DROP, self.memory.performance.finding, policy and policy.on_performance_drop),
        ):
            if finding:
                remedy = self._remedy(automatic=policy if is_in_policy and finding.is_critical else None)
                if kind == SHIFT and self.memory.performance.games < self.memory.shift.games / 2:
                    remedy = f"Most of these games have no label, and no model learns from them until they do. {remedy}"
                conditions.append(Condition(kind, finding.text, remedy, CRITICAL if finding.is_critical else WARNING))
        return conditions

    def _count(self) -> tuple[float | None, float | None]:
        """Gives the numbers of games that were added to the counts for shift, and to those for performance."""
        lake, observer, remembered = self.lake, self.observer, self.memory
        if remembered.version is None or remembered.source_version is None:
            memory.forget_all_but(self.pipeline.folder, registry.model_ids(lake, self.model.game))
            newest = observer.newest_trained(self.model, self.dataset)
            if newest and (rows := newest.count()):
                remembered.newest_trained = self._profile(newest, rows)
            return self._add(observer.new_to(self.model, self.dataset), to_period=not self._stored_periods())

        table, source = lake.open(observer.table), lake.open(self.pipeline.game.records.table)
        changes = changes_since(source, remembered.source_version)
        if changes.is_known and self.dataset not in changes.datasets:
            return None, None
        arrived = arrivals.since(lake.spark, table, remembered.version, [self.dataset])
        edited_rows = arrivals.edited_rows(lake.spark, source, remembered.source_version, self.dataset)
        has_finding = remembered.shift.finding or remembered.performance.finding
        limit = min(SLIGHT_SHARE * remembered.shift.games, SLIGHT_GAMES_IN_ALERT if has_finding else SLIGHT_GAMES)
        is_slight = edited_rows / observer.rows_per_game <= limit
        if arrived and is_slight:
            return self._add(observer.new_among(arrived, self.model), to_period=True)

        log.info("Counting the %s of %s afresh, since some may have been edited", self.pipeline.game.rows, self.dataset)
        if arrived:  # Past periods stay as they were measured, so no game counts in two.
            self._add_outcomes(observer.new_among(arrived, self.model).to_measure, to_period=True)
        remembered.shift, remembered.performance = Monitor(), Monitor()
        return self._add(observer.new_to(self.model, self.dataset), to_period=False)

    def _add(self, new: NewRows, to_period: bool) -> tuple[float | None, float | None]:
        return self._add_profile(new.to_check), self._add_outcomes(new.to_measure, to_period)

    def _add_profile(self, rows: DataFrame) -> float | None:
        """Gives the number of new games, or None if there are no rows."""
        size, monitor = self.observer.size(rows), self.memory.shift
        if not size.rows:
            return None
        log.info("Checking %s new %s against the model's training data", f"{size.rows:,}", self.pipeline.game.rows)
        with suites.preloading(self.lake):
            counts = self._profile(rows, size.rows)
        repeated = monitor.count_repeated_games(size)
        gathered.add(monitor.windows, counts, self._now, repeated)
        return size.games - repeated

    def _profile(self, rows: DataFrame, count: int) -> profile.Profile:
        return self.observer.profile(rows, count, profile.items(self._reference[1]), self.model)

    def _add_outcomes(self, rows: DataFrame, to_period: bool) -> float | None:
        size, monitor = self.observer.size(rows), self.memory.performance
        if not size.rows:
            return None
        outcomes = self.observer.outcomes(rows, self.model)
        games = size.games - monitor.count_repeated_games(size)
        performance.add(monitor.windows, outcomes, self.observer.metric, games, self._now)
        if not to_period:
            return games
        today, period = self._now.replace(hour=0, minute=0, second=0, microsecond=0), self.memory.period
        if period and period.start >= today:
            self.memory.period = Period(period.start, period.games + games, period.outcomes.add(outcomes, fill_value=0))
        else:
            # If the day's sums were lost, its row stays, and the rest of the day gets another.
            has_row = any(stored["period"] >= today for stored in self._stored_periods())
            self.memory.period = Period(self._now if has_row else today, size.games, outcomes)
        return games

    def _judge_shift(self, new_games: float) -> Summary:
        terms, monitor = replace(self.observer.terms(), remedy="See `matchlake status`."), self.memory.shift
        shifts = gathered.measure(
            self._reference[1], monitor.windows, terms.describe_variant, self.memory.newest_trained
        )
        current = self.dataset, gathered.profile_in(monitor.windows)
        findings = drift.judge(self.lake, terms, current, self._reference, shifts, self.pipeline.shift_suite)
        rows = f"{profile.total(current[1], 'rows'):,.0f} {terms.rows}"
        heading = f"{self.dataset} has shifted from the games that model {self.model.id} was trained on ({rows} since):"
        finding = Finding("\n".join([heading, *findings.lines]), findings.is_critical) if findings.lines else None
        monitor.conclude(finding, new_games)
        return findings.summary

    def _judge_performance(self, new_games: float) -> Summary:
        metric, monitor = self.observer.metric, self.memory.performance
        expected = performance.in_validation(self.lake, self.model, metric)
        tolerance = self.pipeline.feed.performance_drop
        drop = performance.largest_drop(monitor.windows, metric, expected, tolerance)
        if drop:
            text = (
                f"Model {self.model.id} does worse on {self.dataset} than it did: its {metric.title} is "
                f"{drop.realised:.3f} on the last {drop.games:,.0f} games, and was {drop.expected:.3f} {drop.basis}."
            )
        else:
            realised = performance.overall(monitor.windows, metric).value
            text = f"{self.dataset}: {metric.title} {realised:.3f} on {monitor.games:,.0f} games so far"
        monitor.conclude(Finding(text) if drop else None, new_games)
        return Summary(text)

    def _store_period(self) -> None:
        period = self.memory.period
        if not period:
            return
        key = {"model_id": self.model.id, "dataset": self.dataset}
        sizes = {"period": period.start, "rows": int(by_bucket(period.outcomes).rows.sum())}
        if sizes not in self._stored_periods():
            row = key | sizes | {"game": self.model.game, "games": round(period.games), "run_id": self.lake.run.id}
            self.lake.writer(PERFORMANCE).upsert(pd.DataFrame([row | self.observer.figures(period.outcomes)]))

    def _stored_periods(self) -> list[dict[str, Any]]:
        stored = self.lake.read_arrow(PERFORMANCE, ["period", "rows"], model_id=self.model.id, dataset=self.dataset)
        return stored.to_pylist()

    def _remedy(self, automatic: Retrain | None) -> str:
        pipeline = self.pipeline
        if automatic:
            return (
                "The pipeline retrains, and promotes a model that proves better. While this lasts, it does so again "
                f"whenever the labelled rows have grown by a tenth, or after {automatic.max_wait_days:g} days. "
                f"To see the models: {pipeline.command('models', 'list')}"
            )
        datasets = [word for dataset in pipeline.feed.training_datasets for word in ("--dataset", dataset)]
        train = pipeline.command(self.model.game, "train", *datasets)
        return f"To retrain: {train}\nThen: {pipeline.command('models', 'pin', 'MODEL_ID', '--dataset', self.dataset)}"
