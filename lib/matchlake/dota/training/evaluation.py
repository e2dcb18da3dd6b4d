"""Evaluating a stored model on matches that were played after its training data."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from matchlake.dota.heroes import Roster
from matchlake.dota.model.draft_model import DraftModel
from matchlake.dota.selection import MAX_MATCHES, collect_drafts, select, title
from matchlake.dota.training import metrics
from matchlake.dota.training.baseline import Baseline
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.models.publishing import METRICS
from matchlake.lake.models.registry import StoredModel, unpack
from matchlake.lake.summary import Summary

MAX_MATCH_ID = 2**63 - 1
TRAINED_ON = "trained_on.npz"


def is_later_than(model: StoredModel) -> Column:
    """Whether a match was played after the model's training data."""
    newest_id = model.manifest["newest_match_id"]
    # Nothing can be shown to be later than drafts that had no ids.
    return F.col("match_id") > (newest_id if newest_id > 0 else MAX_MATCH_ID)


def trained_ids(model: StoredModel) -> np.ndarray | None:
    """The matches that the model was trained on. A model from lake format 1 does not say."""
    file = model.folder / TRAINED_ON
    return unpack(file.read())["match_id"] if file.exists() else None


def evaluate(lake: Lake, datasets: Sequence[str], patches: Sequence[str] | None, stored: StoredModel) -> Summary:
    """Measure a model on the later matches of a selection, and store the result in `ops.metrics`."""
    name = title(datasets, patches)
    matches = select(lake, datasets, patches)
    drafts = collect_drafts(matches.where(is_later_than(stored)))
    if len(drafts) == 0:
        raise MatchlakeError(
            f"{name} has no match later than model {stored.id} was trained on; "
            "both sides need match ids. Evaluate on later matches, or see the validation figures in ops.metrics"
        )
    roster = Roster.of(lake)
    model = DraftModel.load(stored)
    test_metrics = metrics.measure(model, Baseline.load(stored), drafts, roster)

    context = {"model_id": stored.id, "stage": "test", "dataset": name}
    lake.writer(METRICS).replace(test_metrics.assign(run_id=lake.run.id, **context), **context)
    details = {"model_id": stored.id, "matches": len(drafts)} | metrics.as_details(test_metrics)
    lake.run.details.update(details)

    lines = [f"Model {stored.id} on {len(drafts):,} later matches of {name}:", metrics.as_text(test_metrics)]
    new_heroes = [roster.names[hero] for hero in np.setdiff1d(drafts.hero_ids(), model.heroes)]
    if new_heroes:
        lines.append(f"New since training, and counted as misses: {', '.join(new_heroes)}")
    left_out = matches.count() - len(drafts)
    if left_out:
        lines.append(
            f"Left out {left_out:,} matches that are not later than training, or not among the newest {MAX_MATCHES:,}."
        )
    return Summary("\n".join(lines), details)
