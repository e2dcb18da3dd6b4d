"""Puts matches together from their parts, in whichever files, and whichever commands, those came."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from matchlake.dota.ingest import references, spellings
from matchlake.dota.ingest.matches import lacks_steps
from matchlake.dota.ingest.spellings import Row
from matchlake.dota.model.drafts import CAPTAINS_MODE
from matchlake.dota.names import normalised
from matchlake.dota.patches import PATCH, patch_name
from matchlake.dota.tables import GAME, MATCHES
from matchlake.intake.batch import Batch
from matchlake.intake.files.sources import Source, natural_order
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.readers import record_files
from matchlake.intake.records import RECORDS, json_line
from matchlake.intake.tally import SKIPPED

PLACE = ("source", "piece", "position", "line")
PICKS_IN_A_DRAFT = 10
PARTS_PER_TASK = 25_000
WAITING = f"{SKIPPED}these details wait for their match's draft"


@dataclass
class Part:
    """What one record says of a match."""

    place: dict[str, Any]
    details: Row
    steps: list[Row]

    @cached_property
    def orders(self) -> set[int]:
        return {step["order"] for step in self.steps if isinstance(step.get("order"), int)}


def assemble(batch: Batch) -> list[Source]:
    """Bring each match's parts together, with what else is known of it: a whole draft, or parts in quarantine."""
    lake, tally = batch.lake, batch.tally
    waiting_ids = lake.read_arrow(QUARANTINE, ["record_id"], game=GAME, dataset=batch.dataset, reason=WAITING)
    if not tally.part_files and not tally.may_have_any(waiting_ids["record_id"]):
        return []
    rows = batch.parts.select("part_of", F.lit("new").alias("state"), *PLACE, "text")
    keys = rows.select("part_of")
    draft = F.to_json(F.struct("picks_bans"))
    stored = _as_parts(lake.scan(MATCHES, dataset=batch.dataset), "whole", "match_id", draft)
    staged = _as_parts(batch.rows, "whole", "match_id", draft)
    others = stored.union(staged)
    if lake.count(QUARANTINE, game=GAME, dataset=batch.dataset):
        quarantine = lake.scan(QUARANTINE, game=GAME, dataset=batch.dataset)
        waiting, rejected = (
            _as_parts(quarantine.where(condition), "quarantined", "record_id", F.col("record"))
            for condition in (F.col("reason") == WAITING, F.col("reason") != WAITING)
        )
        keys = keys.union(waiting.join(staged, "part_of", "left_semi").select("part_of"))
        # Beside a stored match, a rejected record with its id is no part of it, but contradicts it.
        others = others.union(waiting).union(rejected.join(stored, "part_of", "left_anti"))
    rows = rows.union(others.join(batch.broadcast_if_small(keys), "part_of", "left_semi"))
    # Spark would judge by the bytes, which are few, and leave all the Python work to one task.
    tasks = math.ceil(sum(file.rows or 0 for file in tally.part_files) / PARTS_PER_TASK) or 1
    by_match = (
        rows.repartition(tasks, "part_of")
        .groupBy("part_of")
        .agg(F.collect_list(F.struct("state", *PLACE, "text")).alias("parts"))
    )
    return record_files.write(by_match, partial(_as_records, references.hero_ids_by_name(lake, tally)), lake.scratch)


def _as_parts(rows: DataFrame, state: str, id_column: str, text: Column) -> DataFrame:
    line = F.col("line") if "line" in rows.columns else F.lit(None)
    key = F.col(id_column).cast("string").alias("part_of")
    return rows.select(key, F.lit(state), "source", F.lit(0), "position", line.cast("long"), text.cast("binary"))


def _as_records(hero_ids: Mapping[str, int], by_match: pa.Table) -> pa.Table:
    records = [record for parts in by_match["parts"].to_pylist() for record in matches_of(parts, hero_ids)]
    return pa.Table.from_pylist(records, RECORDS)


def matches_of(rows: Sequence[Row], hero_ids: Mapping[str, int]) -> list[Row]:
    """The RECORDS that one match's parts make: one, unless two files have different drafts for it.

    A part's `state` is `new`, `quarantined`, or `whole` for the draft of a match that is stored or staged.
    """
    parts: defaultdict[str, list[Part]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (natural_order(row["source"]), row["position"] or 0)):
        if part := _part(row, hero_ids):
            parts[row["state"]].append(part)

    details = _details(parts["new"], parts["quarantined"])
    records = []
    for draft in _drafts(parts["new"] or parts["quarantined"]):
        own_details = details
        if not _is_whole(draft, details.get("first_order")):
            if whole := next((part for part in parts["whole"] if _contains(part, draft)), None):
                draft, own_details = Part(draft.place, {}, whole.steps), details | {"first_order": None}
            else:
                draft = _completed(draft, parts["quarantined"])
        if draft.steps:
            records.append(draft.place | {"text": json_line(own_details | {"picks_bans": draft.steps})})
        elif parts["quarantined"] or not all(part.details.get("is_listing") for part in parts["new"]):
            may_get_draft = spellings.number(details.get("game_mode", CAPTAINS_MODE)) == CAPTAINS_MODE
            is_waiting = may_get_draft and isinstance(spellings.number(details.get("match_id")), int)
            records.append(draft.place | {"text": json_line(details), "reason": WAITING if is_waiting else None})
    return records


def _details(new: list[Part], quarantined: list[Part]) -> Row:
    """What the new parts say of the match; and where they are silent, what is sound in the quarantined ones."""
    details: Row = {}
    for part in reversed(new):
        spellings.add_details(details, part.details)
    for part in quarantined:
        details = {name: value for name, value in part.details.items() if _is_sound(name, value)} | details
    if any(part.details.get("first_order") == 0 for part in [*new, *quarantined]):
        details["first_order"] = 0
    details.pop("is_listing", None)
    return details


def _is_sound(name: str, value: Any) -> bool:
    if name == "radiant_win":
        return isinstance(value, bool)
    if name == "patch" and PATCH.fullmatch(patch_name(value)):
        return True
    return name in (*spellings.DETAILS, "first_order") and isinstance(spellings.number(value), int)


def _part(row: Row, hero_ids: Mapping[str, int]) -> Part | None:
    """None for a quarantined record that is not JSON."""
    try:
        details = msgspec.json.decode(row["text"], type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None
    draft = details.pop("picks_bans", None)
    steps = [step if isinstance(step, dict) else {} for step in draft] if isinstance(draft, list) else []
    if row["state"] != "new" or "first_order" not in details:  # Single steps were respelt as they were gathered.
        steps = [spellings.step(step) for step in steps]
    for step in steps:
        if isinstance(name := step.get("hero_id"), str):
            step["hero_id"] = hero_ids.get(normalised(name), name)
    place = {name: row[name] for name in PLACE} | {"piece": row["piece"] or 0}
    return Part(place, {name: value for name, value in details.items() if value is not None}, steps)


def _drafts(parts: list[Part]) -> list[Part]:
    """One draft of the files that agree or complete each other, and another for each file that contradicts them."""
    by_file: dict[str, Part] = {}
    for part in parts:
        if part.steps:
            earlier = by_file.get(part.place["source"], Part(part.place, {}, []))
            by_file[part.place["source"]] = _joined(earlier, part)
    drafts: list[Part] = []
    for of_file in by_file.values():
        for index, draft in enumerate(drafts):
            if all(step in draft.steps for step in of_file.steps if step.get("order") in draft.orders):
                drafts[index] = _joined(draft, of_file)
                break
        else:
            drafts.append(of_file)
    return drafts or [Part(parts[0].place, {}, [])]


def _joined(first: Part, second: Part) -> Part:
    """A draft's place is that of its first step. A step that is repeated exactly counts once."""
    steps = first.steps + second.steps
    if len(first.orders | second.orders) < len(steps):
        steps = list({repr(step): step for step in steps}.values())
    starts_earlier = min(second.orders, default=math.inf) < min(first.orders, default=math.inf)
    return Part(second.place if starts_earlier else first.place, {}, steps)


def _is_whole(draft: Part, first_order: Any) -> bool:
    picks = sum(step.get("is_pick") is True for step in draft.steps)
    return picks >= PICKS_IN_A_DRAFT and not (isinstance(first_order, int) and lacks_steps(draft.orders, first_order))


def _contains(stored: Part, draft: Part) -> bool:
    """The stored steps count from 0, whatever their source did."""
    choices = [step | {"order": None} for step in stored.steps]
    return all(step | {"order": None} in choices for step in draft.steps)


def _completed(draft: Part, quarantined: list[Part]) -> Part:
    """The draft, with the steps that it lacks and an earlier command brought."""
    for part in quarantined:
        orders = draft.orders
        lacking = [step for step in part.steps if not orders or step.get("order") in part.orders - orders]
        draft = _joined(draft, Part(part.place, {}, lacking))
    return draft
