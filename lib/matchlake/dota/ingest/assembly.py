"""Puts matches together from their parts, in whichever files, and whichever commands, those came."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.dota.heroes import normalised
from matchlake.dota.ingest import references, spellings
from matchlake.dota.ingest.spellings import Row
from matchlake.dota.tables import GAME, MATCHES
from matchlake.intake.files.sources import Source, natural_order
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.readers import record_files
from matchlake.intake.records import RECORDS, json_line
from matchlake.intake.tally import Tally
from matchlake.lake.lake import Lake

PLACE = ("source", "piece", "position", "line")
PICKS_IN_A_DRAFT = 10


@dataclass
class Part:
    place: dict[str, Any]
    details: Row
    steps: list[Row]

    @property
    def orders(self) -> set[int]:
        return {step["order"] for step in self.steps if isinstance(step.get("order"), int)}


def assemble(lake: Lake, dataset: str, parts: DataFrame, tally: Tally) -> list[Source]:
    """Bring each match's parts together, with what the lake has of it, stored or in quarantine."""
    rows = parts.select("part_of", F.lit("new").alias("state"), *PLACE, "text")
    earlier = []
    if lake.count(MATCHES, dataset=dataset):
        stored = lake.scan(MATCHES, dataset=dataset).withColumn("record", F.to_json(F.struct("picks_bans")))
        earlier.append(stored.withColumnRenamed("match_id", "record_id").withColumn("state", F.lit("stored")))
    if lake.count(QUARANTINE, game=GAME, dataset=dataset):
        earlier.append(lake.scan(QUARANTINE, game=GAME, dataset=dataset).withColumn("state", F.lit("quarantined")))
    for frame in earlier:
        frame = frame.withColumns(
            {"part_of": F.col("record_id").cast("string"), "text": F.col("record").cast("binary")}
        )
        frame = frame.join(parts, "part_of", "left_semi")
        shared_columns = [name for name in rows.columns if name in frame.columns]
        rows = rows.unionByName(frame.select(shared_columns), allowMissingColumns=True)
    by_match = rows.groupBy("part_of").agg(F.collect_list(F.struct("state", *PLACE, "text")).alias("parts"))
    return record_files.write(by_match, partial(_as_records, references.hero_ids_by_name(lake, tally)), lake.scratch)


def _as_records(hero_ids: Mapping[str, int], by_match: pa.Table) -> pa.Table:
    records = [record for parts in by_match["parts"].to_pylist() for record in matches_of(parts, hero_ids)]
    return pa.Table.from_pylist(records, RECORDS)


def matches_of(rows: Sequence[Row], hero_ids: Mapping[str, int]) -> list[Row]:
    """The RECORDS that one match's parts make: one, unless two files have different drafts for it."""
    parts: defaultdict[str, list[Part]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (natural_order(row["source"]), row["position"] or 0)):
        if part := _part(row, hero_ids):
            parts[row["state"]].append(part)

    details: Row = {}
    for part in [*parts["quarantined"], *parts["new"]]:
        details |= part.details
    results = {repr(part.details["radiant_win"]) for part in parts["new"] if "radiant_win" in part.details}
    if len(results) > 1:
        details["radiant_win"] = sorted(results)  # The parser rejects it, and says why.
    first_orders = [part.details.get("first_order") for part in [*parts["quarantined"], *parts["new"]]]
    if 0 in first_orders:
        details["first_order"] = 0

    records = []
    for draft in _drafts(parts["new"]):
        own_details = details
        if not _is_whole(draft, details.get("first_order")):
            if stored := next((part for part in parts["stored"] if _contains(part, draft)), None):
                draft, own_details = Part(draft.place, {}, stored.steps), details | {"first_order": None}
            else:
                draft = _completed(draft, parts["quarantined"])
        steps = {"picks_bans": draft.steps} if draft.steps else {}
        records.append(draft.place | {"text": json_line(own_details | steps)})
    return records


def _part(row: Row, hero_ids: Mapping[str, int]) -> Part | None:
    """None for a quarantined record that is not JSON."""
    try:
        details = msgspec.json.decode(row["text"], type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None
    draft = details.pop("picks_bans", None)
    steps = (
        [spellings.step(step) if isinstance(step, dict) else {} for step in draft] if isinstance(draft, list) else []
    )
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
    steps = list({repr(step): step for step in first.steps + second.steps}.values())
    starts_earlier = min(second.orders, default=float("inf")) < min(first.orders, default=float("inf"))
    return Part(second.place if starts_earlier else first.place, {}, steps)


def _is_whole(draft: Part, first_order: Any) -> bool:
    picks = sum(step.get("is_pick") is True for step in draft.steps)
    starts_late = isinstance(first_order, int) and min(draft.orders, default=0) > first_order
    return picks >= PICKS_IN_A_DRAFT and not starts_late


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
