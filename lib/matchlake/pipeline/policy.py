"""When a pipeline retrains."""

from datetime import UTC, datetime, timedelta

from matchlake.game import Retrain
from matchlake.lake.models.registry import StoredModel


def is_old(policy: Retrain, model: StoredModel) -> bool:
    age = datetime.now(UTC) - datetime.fromisoformat(model.manifest["created_at"])
    return policy.max_age_days is not None and age >= timedelta(days=policy.max_age_days)


def reason_to_train(
    policy: Retrain, last: StoredModel | None, datasets: list[str], labelled: int, has_shifted: bool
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
    if policy.on_shift and has_shifted:
        return "the data has shifted"
    return f"the model is over {policy.max_age_days:g} days old" if is_old(policy, last) else None
