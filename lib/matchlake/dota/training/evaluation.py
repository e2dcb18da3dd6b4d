"""A model's figures on later matches than it was trained on."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.model.drafts import NO_ENTRY, Drafts
from matchlake.dota.selection import MOST_MATCHES, collect_drafts, select, title
from matchlake.dota.training import metrics as measures
from matchlake.dota.training.metrics import Baseline
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models import registry
from matchlake.lake.models.publishing import METRICS
from matchlake.lake.models.registry import StoredModel
from matchlake.lake.summary import Summary


def later_than(matches: DataFrame, *models: StoredModel) -> Drafts:
    ends = [model.manifest["newest_match_id"] for model in models]
    # Nothing can be shown to be later than drafts that had no ids.
    newest = max(ends) if min(ends) > 0 else 2**63 - 1
    return collect_drafts(matches.where(F.col("match_id") > newest))


def evaluate(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, stored: StoredModel) -> Summary:
    name, matches = title(datasets, patches), select(lake, datasets, patches)
    drafts, roster = later_than(matches, stored), Roster.of(lake)
    if not len(drafts):
        raise MatchlakeError(
            f"{name} has no match later than model {stored.id} was trained on; "
            "both sides need match ids. Evaluate on later matches, or see the validation figures in ops.metrics"
        )
    model = DraftModel.load(stored)
    figures = measures.metrics(
        model, Baseline(**registry.unpack((stored.folder / "baseline.npz").read())), drafts, roster
    )
    context = {"model_id": stored.id, "stage": "test", "dataset": name}
    lake.replace(METRICS, figures.assign(run_id=lake.run.id, **context), **context)
    lines = [f"Model {stored.id} on {len(drafts):,} later matches of {name}:", measures.as_text(figures)]
    if new := [roster.names[hero] for hero in np.setdiff1d(drafts.hero, [NO_ENTRY, *model.heroes])]:
        lines.append(f"New since training, and counted as misses: {', '.join(new)}")
    if left_out := matches.count() - len(drafts):
        lines.append(
            f"Left out {left_out:,} matches that are not later than training, or not among the newest {MOST_MATCHES:,}."
        )
    details = {"model_id": stored.id, "matches": len(drafts)} | measures.as_details(figures)
    lake.run.details.update(details)
    return Summary("\n".join(lines), details)
