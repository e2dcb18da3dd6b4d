"""The health of what comes in: a feed that has gone quiet, and a rise in quarantine."""

from datetime import UTC, datetime

import pyarrow.compute as pc

from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.tally import SKIPPED
from matchlake.pipeline.alerts import QUARANTINE_RISE, QUIET_FEED, Condition
from matchlake.pipeline.notes import Notes
from matchlake.pipeline.pipeline import Pipeline
from matchlake.pipeline.quarantine_rise import Totals


def count(pipeline: Pipeline, notes: Notes) -> None:
    """Note what has arrived. It is told from the tables, so rows count whoever stored them, and also after a kill."""
    lake, game = pipeline.lake, pipeline.game
    versions = [*(lake.version(records.table) for records in game.formats), lake.version(QUARANTINE)]
    if versions == notes.counted_versions:
        return
    stored = game.count_records(lake, pipeline.dataset)
    reasons = lake.read_arrow(QUARANTINE, ["reason"], game=game.name, dataset=pipeline.dataset)["reason"]
    rejected = len(reasons) - pc.sum(pc.starts_with(reasons, SKIPPED), min_count=0).as_py()
    notes.quarantine.update(Totals(stored, rejected), pipeline.feed.quarantine_window)
    if stored > notes.stored_rows or not notes.arrived_at:
        notes.arrived_at = datetime.now(UTC)
    notes.counted_versions, notes.stored_rows = versions, stored


def conditions(pipeline: Pipeline, notes: Notes) -> list[Condition]:
    return [condition for condition in (_quarantine_rise(pipeline, notes), _quiet_feed(pipeline, notes)) if condition]


def _quarantine_rise(pipeline: Pipeline, notes: Notes) -> Condition | None:
    rise, usual = notes.quarantine.rise, notes.quarantine.usual
    if not rise:
        return None
    event = (
        f"{rise.rejected:,} of {rise.records:,} recent records ({rise.share:.1%}) were quarantined, "
        f"where {usual.share:.1%} is usual."
    )
    listing = pipeline.command("quarantine", "list", "--game", pipeline.game.name, "--dataset", pipeline.dataset)
    remedy = f"This ends when they are mended, or later records are as usual. To see why: {listing}"
    return Condition(QUARANTINE_RISE, event, remedy)


def _quiet_feed(pipeline: Pipeline, notes: Notes) -> Condition | None:
    feed = pipeline.feed
    sources = [*feed.landing, feed.service] if feed.service else feed.landing
    if not sources or not feed.quiet_hours or not notes.arrived_at:
        return None
    if (datetime.now(UTC) - notes.arrived_at).total_seconds() < 3600 * feed.quiet_hours:
        return None
    event = (
        f"No new {pipeline.game.rows} have come from {', '.join(sources)} since {notes.arrived_at:%Y-%m-%d %H:%M} UTC."
    )
    plan = pipeline.command("run", str(pipeline.file), "--dry-run")
    return Condition(QUIET_FEED, event, f"Check the source, or raise quiet_hours. To see what is due: {plan}")
