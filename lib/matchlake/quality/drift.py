"""A shift check: Great Expectations judges the measured shifts, the lake keeps them, and a person gets the gist."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from matchlake.lake.errors import DataRefused
from matchlake.lake.lake import Lake
from matchlake.lake.schema import Table
from matchlake.lake.summary import Summary
from matchlake.quality import shift, suites
from matchlake.quality.profile import Profile, items, of_kind, total

DRIFT = Table("ops.drift")
SHOWN = 6


@dataclass(frozen=True)
class Subject:
    """What a game calls things."""

    game: str
    items: str
    rows: str
    remedy: str
    describe: shift.Describe = lambda zone, variant: None
    name: Callable[[str], str] = str


def check(
    lake: Lake,
    subject: Subject,
    dataset: tuple[str, Profile],
    reference: tuple[str, Profile],
    suite: suites.Suite,
    fail_on_shift: bool,
) -> Summary:
    """Each side is a name and its profile."""
    (name, current), (reference_name, before) = dataset, reference
    found = shift.measure(before, current, subject.describe)
    is_item = found.kind.isin(["unseen", "vanished", "changed", "rate"])
    found["item"] = found.item.mask(is_item, found.item[is_item].map(subject.name))
    # The suite sees one column for each kind of shift.
    wide = found.assign(**{kind: found.evidence.where(found.kind == kind) for kind in shift.KINDS})
    verdicts = suites.judge(wide, suite, suites.docs_folder(lake, subject.game, name, "shift"))
    found["is_shifted"] = found.index.isin([row for verdict in verdicts for row in verdict.unexpected])
    found["is_unseen"] = found.kind == "unseen"

    unseen = sorted(items(current) - items(before))
    affected, copies = total(current, "affected"), of_kind(current, "copies", "item")
    shares = {
        "rows": (affected, total(current, "rows")),
        "copies": (copies[unseen].sum(), max(copies.sum(), 1)),
        "distinct": (len(unseen), max(len(copies), 1)),
    }
    totals = [
        {"kind": "affected", "zone": "", "item": key, "count": part, "value": part / whole}
        for key, (part, whole) in shares.items()
    ]
    context = {"game": subject.game, "dataset": name, "reference": reference_name}
    rows = pd.concat([found, pd.DataFrame(totals).assign(is_unseen=False, is_shifted=False)], ignore_index=True)
    lake.replace(DRIFT, rows.assign(run_id=lake.run.id, **context), **context)
    counts = [len(verdict.unexpected) for verdict in verdicts]
    suites.record(lake, verdicts, counts, suite=suite["name"], element_count=len(found), **context)

    failed = [verdict.expectation for verdict in verdicts if not verdict.success]
    details = {"shifted": bool(failed), "unseen": len(unseen), "rows_with_unseen": int(affected)}
    details["flagged"] = found.kind[found.is_shifted].value_counts().to_dict()
    lake.run.details.update(details)
    lines = [f"{name} against {reference_name}: {'SHIFTED' if failed else 'no shift'}"]
    if unseen:
        by_frequency = copies[unseen].sort_values(ascending=False, kind="stable").index
        lines += [
            f"  {len(unseen):,} unseen {subject.items} in {affected:,.0f} {subject.rows} ({totals[0]['value']:.2%} of "
            f"{subject.rows}, {totals[1]['value']:.2%} of all {subject.items} in them):",
            "    " + _some([subject.name(item) for item in by_frequency], 60),
        ]
    lines += _flag_lines(found, subject) + [
        f"  failed: {v.expectation}" for v in verdicts if not v.success and not v.unexpected
    ]
    lines += [f"  {subject.remedy} Details are in ops.drift."] * bool(failed)
    if failed and fail_on_shift:
        raise DataRefused(f"{name} has shifted from {reference_name}, and --fail-on-shift is set", "\n".join(lines))
    return Summary("\n".join(lines), details)


def _flag_lines(found: pd.DataFrame, subject: Subject) -> list[str]:
    headings = {
        "changed": f"{subject.items} with new cost or stats",
        "order": "draft order changed (A moves first; capitals pick, small letters ban)",
        "vanished": f"{subject.items} gone",
        "rate": "more or less common",
        "divergence": "distribution diverged",
        "feature": "features drifted",
    }
    found = found.assign(move=(found.value - found.reference_value).abs())
    found["rank"] = found.move.where(found.kind == "rate", found.effect)
    lines = []
    for kind, heading in headings.items():
        flagged = found[found.is_shifted & (found.kind == kind)].sort_values("rank", ascending=False)
        texts = [
            f"{row.item} ({row.zone + ': ' if row.zone not in ('', row.item) else ''}{row.detail})"
            for row in flagged.itertuples()
        ]
        if kind == "divergence":
            movers = found[found.kind.isin(["rate", "unseen"])].sort_values("move", ascending=False)
            texts = [
                f"{text[:-1]}, led by {' and '.join(movers.item[movers.zone == zone][:2])})"
                for text, zone in zip(texts, flagged.zone, strict=True)
            ]
        lines += [f"  {heading}: {_some(texts, SHOWN)}"] * bool(texts)
    return lines


def _some(texts: list[str], most: int) -> str:
    return "; ".join(texts[:most]) + (f"; and {len(texts) - most:,} more" if len(texts) > most else "")
