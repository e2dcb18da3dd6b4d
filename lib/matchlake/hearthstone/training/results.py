"""What a recipe returns, and how that is shown: as a table of importances, and as the command's summary."""

from dataclasses import dataclass, field

import pandas as pd

from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.training.calibration import Validation
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation import metrics
from matchlake.lake.summary import Summary


@dataclass(frozen=True)
class TrainingResult:
    """A recipe's fitted members, with their calibration and their metrics."""

    members: list[Member]
    validation: Validation
    # Rows for `ops.trials`, from a recipe that tunes.
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)


def importances(model: WinModel) -> pd.DataFrame:
    """Rows for `ops.importances`: each input that a member makes use of."""
    rows = []
    for member in model.members.values():
        # Not strict: the card network has no importances.
        for name, importance in zip(_input_names(model, member), member.importance, strict=False):
            if importance:
                rows.append((member.name, name, importance))
    return pd.DataFrame(rows, columns=["member", "feature", "importance"])


def summarise(model_id: str, validation: Validation, settings: Settings) -> Summary:
    """The leaderboard: the whole stack, each member alone, and the route for unseen cards."""
    table = validation.metrics
    stack_metrics = table[table.member == "stack"]
    holdout = "held-out rows (LEAKY: these overstate the model)" if settings.is_leaky else "held-out games"
    lines = [f"Model {model_id} ({settings.recipe}), on {holdout}:", _line("stack", metrics.headline(stack_metrics))]

    members = [name for name in table.member.unique() if name != "stack"]
    if len(members) > 1:  # A single member is the stack.
        for name in members:
            lines.append(_line(name, metrics.headline(table[table.member == name], sizes=False)))

    unseen = metrics.headline(stack_metrics, "route", "unseen", sizes=False)
    lines.append(_line("with cards hidden", f"{unseen} (unseen cards: {validation.routes['unseen'].imputation})"))
    details = {"model_id": model_id, "is_leaky": settings.is_leaky} | metrics.overall(stack_metrics)
    return Summary("\n".join(lines), details)


def _input_names(model: WinModel, member: Member) -> list[str]:
    known_route = model.routes["known"]
    if member.name == known_route.second_layer:
        return known_route.members
    names = model.encoder.matrix_columns
    if member.transform.columns is None:
        return names
    return [names[column] for column in member.transform.columns]


def _line(title: str, text: str) -> str:
    return f"  {title:20}{text}"
