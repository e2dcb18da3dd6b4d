"""When a pipeline retrains."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from matchlake.game import Retrain
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline.alerts import CRITICAL, PERFORMANCE_DROP, SHIFT, Alert

# An alert that an attempt did not end calls for another once the labelled rows have grown by this share.
RETRY_GROWTH = 0.1
# A contest that has too few games for any comparison waits so many times as long, or a slow feed would never promote.
PATIENCE = 10


def is_old(policy: Retrain, model: StoredModel) -> bool:
    return policy.max_age_days is not None and _age_in_days(model) >= policy.max_age_days


def has_waited(policy: Retrain, model: StoredModel) -> bool:
    return _age_in_days(model) >= policy.max_wait_days


def is_out_of_time(policy: Retrain, challenger: StoredModel, test_games: float) -> bool:
    days = policy.max_wait_days * (1 if test_games >= policy.min_test_games else PATIENCE)
    return test_games >= policy.max_test_games or _age_in_days(challenger) >= days


def reason_to_train(
    policy: Retrain, last: StoredModel | None, datasets: list[str], labelled: int, open_alerts: Sequence[Alert]
) -> str | None:
    """Why to train now, or None. `last` is the latest attempt, won or lost: the same data would give the same model."""
    if last is None:
        return "there is no model yet" if labelled else None
    is_comparable = set(last.manifest["datasets"]) <= set(datasets) and labelled >= last.manifest["labelled_rows"]
    new = labelled - last.manifest["labelled_rows"] if is_comparable else labelled
    if new <= 0:
        return None
    if policy.new_labelled and new >= policy.new_labelled:
        return f"there are {new:,} new labelled rows"
    may_retry = new >= RETRY_GROWTH * last.manifest["labelled_rows"] or has_waited(policy, last)
    kinds = {
        alert["kind"]
        for alert in open_alerts
        if alert["severity"] == CRITICAL and (alert["opened_at"] > _created_at(last) or may_retry)
    }
    if policy.on_shift and SHIFT in kinds:
        return "the data has shifted"
    if policy.on_performance_drop and PERFORMANCE_DROP in kinds:
        return "the model's performance has dropped"
    return f"the model is over {policy.max_age_days:g} days old" if is_old(policy, last) else None


def _created_at(model: StoredModel) -> datetime:
    return datetime.fromisoformat(model.manifest["created_at"])


def _age_in_days(model: StoredModel) -> float:
    return (datetime.now(UTC) - _created_at(model)) / timedelta(days=1)
