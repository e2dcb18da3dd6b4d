"""A shift check: measure the shifts, have a suite judge them, store them, and summarise them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from matchlake.lake.errors import Shifted
from matchlake.lake.lake import Lake
from matchlake.lake.location import Location
from matchlake.lake.summary import Summary
from matchlake.lake.tables.schema import Table
from matchlake.quality import shift, suites
from matchlake.quality.gathered import RECENT
from matchlake.quality.profile import Profile, items, of_kind, total

DRIFT = Table("ops.drift")
DRIFT_HISTORY = Table("ops.drift_history")
# The kinds of shift whose item is a card or a hero.
ITEM_KINDS = ["unseen", "vanished", "changed", "rate"]
MAX_UNSEEN_SHOWN = 60
MAX_SHIFTS_SHOWN = 6


@dataclass(frozen=True)
class GameTerms:
    """The words that one game's checks use."""

    game: str
    # Plural nouns, such as "heroes" and "matches".
    items: str
    rows: str
    # What to do about a shift, as a sentence.
    remedy: str
    describe_variant: shift.DescribeVariant = lambda zone, variant: None
    # From an item as the profile has it to its name for a person.
    item_name: Callable[[str], str] = str


@dataclass(frozen=True)
class _Unseen:
    """The items that the reference lacks, and how much of the current data they affect."""

    commonest_first: list[str]
    share_of_items: float
    rows: float
    share_of_rows: float
    copies: float
    share_of_copies: float


@dataclass(frozen=True)
class Findings:
    summary: Summary
    # A line for each kind of shift that was flagged; none if nothing was.
    lines: list[str]
    is_critical: bool


def check(
    lake: Lake,
    terms: GameTerms,
    dataset: tuple[str, Profile],
    reference: tuple[str, Profile],
    suite: suites.Suite,
    fail_on_shift: bool,
) -> Summary:
    """Check a dataset for shift against a reference. Each of the two is a name and its profile."""
    (name, current_profile), (reference_name, reference_profile) = dataset, reference
    shifts = shift.measure(reference_profile, current_profile, terms.describe_variant)
    shifts = shifts.assign(window="all", window_rows=total(current_profile, "rows"))
    findings = judge(lake, terms, dataset, reference, shifts, suite)
    if fail_on_shift and findings.is_critical:
        raise Shifted(f"{name} has shifted from {reference_name}, and --fail-on-shift is set", findings.summary.text)
    return findings.summary


def judge(
    lake: Lake,
    terms: GameTerms,
    dataset: tuple[str, Profile],
    reference: tuple[str, Profile],
    shifts: pd.DataFrame,
    suite: suites.Suite,
) -> Findings:
    """Have the suite judge the shifts that were measured, in one window or several, and store them."""
    (name, current_profile), (reference_name, reference_profile) = dataset, reference
    is_item = shifts.kind.isin(ITEM_KINDS)
    shifts = shifts.assign(item=shifts.item.mask(is_item, shifts.item[is_item].map(terms.item_name)))
    shifts, verdicts = flag(shifts, suite, suites.docs_folder(lake, terms.game, name, "shift"))
    failed = [verdict for verdict in verdicts if not verdict.success]
    # Of a thing's windows, the first stands for it, unless only a later one is flagged.
    latest = shifts.sort_values("is_shifted", ascending=False, kind="stable").drop_duplicates(shift.KEY).sort_index()
    unseen = _unseen(reference_profile, current_profile)

    context = {"game": terms.game, "dataset": name, "reference": reference_name}
    affected = _affected_rows(unseen).assign(**shifts.iloc[0].filter(like="window"))
    history = pd.concat([shifts, affected]).assign(run_id=lake.run.id, checked_at=datetime.now(UTC), **context)
    lake.writer(DRIFT_HISTORY).append(history)
    lake.writer(DRIFT).replace(pd.concat([latest, affected]).assign(run_id=lake.run.id, **context), **context)
    counts = [len(verdict.unexpected) for verdict in verdicts]
    suites.record(lake, verdicts, counts, suite=suite["name"], element_count=len(shifts), **context)
    details = {
        "shifted": bool(failed),
        "unseen": len(unseen.commonest_first),
        "rows_with_unseen": int(unseen.rows),
        "flagged": latest.kind[latest.is_shifted].value_counts().to_dict(),
    }
    lake.run.details.update(details)

    lines = [*_unseen_lines(unseen, terms), *_shift_lines(latest, terms)]
    # An expectation on a whole column fails without flagging any row.
    lines += [f"  failed: {verdict.expectation}" for verdict in failed if not verdict.unexpected]
    verdict = "SHIFTED" if failed else "no shift that these games can tell from chance" if lines else "no shift"
    heading = f"{name} against {reference_name}: {verdict}"
    advice = [f"  {terms.remedy} Details are in ops.drift."] if failed else []
    summary = Summary("\n".join([heading, *lines, *advice]), details)
    return Findings(summary, lines if failed else [], any(verdict.blocks for verdict in failed))


def flag(shifts: pd.DataFrame, suite: suites.Suite, docs: Location) -> tuple[pd.DataFrame, list[suites.Verdict]]:
    """The shifts with `is_shifted` and `is_unseen`, and the suite's verdicts."""
    verdicts = suites.judge(_evidence_by_kind(shifts), suite, docs)
    flagged = [row for verdict in verdicts if not verdict.success for row in verdict.unexpected]
    return shifts.assign(is_shifted=shifts.index.isin(flagged), is_unseen=shifts.kind == "unseen"), verdicts


def _evidence_by_kind(shifts: pd.DataFrame) -> pd.DataFrame:
    """What the suite sees: a column for each kind of shift, with the evidence in that kind's rows and else null."""
    return shifts.assign(**{kind: shifts.evidence.where(shifts.kind == kind) for kind in shift.KINDS})


def _unseen(reference: Profile, current: Profile) -> _Unseen:
    copies = of_kind(current, "copies", "item")
    unseen_copies = copies[sorted(items(current) - items(reference))]
    rows = total(current, "affected")
    return _Unseen(
        commonest_first=unseen_copies.sort_values(ascending=False, kind="stable").index.tolist(),
        share_of_items=len(unseen_copies) / max(len(copies), 1),
        rows=rows,
        share_of_rows=rows / total(current, "rows"),
        copies=unseen_copies.sum(),
        share_of_copies=unseen_copies.sum() / max(copies.sum(), 1),
    )


def _affected_rows(unseen: _Unseen) -> pd.DataFrame:
    """The rows of `ops.drift` that total the unseen items."""
    totals = [
        {"item": "rows", "count": unseen.rows, "value": unseen.share_of_rows},
        {"item": "copies", "count": unseen.copies, "value": unseen.share_of_copies},
        {"item": "distinct", "count": len(unseen.commonest_first), "value": unseen.share_of_items},
    ]
    return pd.DataFrame(totals).assign(kind="affected", zone="", is_unseen=False, is_shifted=False)


def _unseen_lines(unseen: _Unseen, terms: GameTerms) -> list[str]:
    names = [terms.item_name(item) for item in unseen.commonest_first]
    if not names:
        return []
    shares = f"{unseen.share_of_rows:.2%} of {terms.rows}, {unseen.share_of_copies:.2%} of all {terms.items} in them"
    return [
        f"  {len(names):,} unseen {terms.items} in {unseen.rows:,.0f} {terms.rows} ({shares}):",
        f"    {_truncated_list(names, MAX_UNSEEN_SHOWN)}",
    ]


def _shift_lines(shifts: pd.DataFrame, terms: GameTerms) -> list[str]:
    """A line for each kind of shift that was flagged, with its largest shifts first."""
    headings = {
        "changed": f"{terms.items} with new cost or stats",
        "order": "draft order changed (A moves first; capitals pick, small letters ban)",
        "vanished": f"{terms.items} gone",
        "rate": "more or less common",
        "divergence": "distribution diverged",
        "feature": "features drifted",
    }
    shifts = shifts.assign(change=(shifts.value - shifts.reference_value).abs())
    lines = []
    for kind, heading in headings.items():
        flagged = shifts[shifts.is_shifted & (shifts.kind == kind)]
        # A rate's effect is a ratio, which would put the rarest items first.
        flagged = flagged.sort_values("change" if kind == "rate" else "effect", ascending=False)
        texts_by_window = defaultdict(list)
        for row in flagged.itertuples():
            detail = row.detail if row.zone in ("", row.item) else f"{row.zone}: {row.detail}"
            if kind == "divergence":
                detail += f", led by {' and '.join(_top_movers(shifts, row.zone))}"
            window = f", in the last {row.window_rows:,.0f} {terms.rows}" if row.window == RECENT else ""
            texts_by_window[window].append(f"{row.item} ({detail})")
        for window, texts in texts_by_window.items():
            lines.append(f"  {heading}{window}: {_truncated_list(texts, MAX_SHIFTS_SHOWN)}")
    return lines


def _top_movers(shifts: pd.DataFrame, zone: str) -> list[str]:
    """The two items whose share of rows changed most in the zone."""
    movers = shifts[shifts.kind.isin(["rate", "unseen"])].sort_values("change", ascending=False)
    return movers.item[movers.zone == zone].head(2).tolist()


def _truncated_list(texts: list[str], limit: int) -> str:
    shown = "; ".join(texts[:limit])
    if len(texts) > limit:
        return f"{shown}; and {len(texts) - limit:,} more"
    return shown
