"""What a recipe returns, and how that is shown: as a table of importances, and as the command's summary."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from matchlake.hearthstone.model.members import Member
from matchlake.hearthstone.model.win_model import WinModel
from matchlake.hearthstone.training.calibration import Validation
from matchlake.hearthstone.training.recipes import Recipe
from matchlake.hearthstone.training.settings import Settings
from matchlake.hearthstone.validation import metrics
from matchlake.hearthstone.validation.survey import Survey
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


def summarise(
    model_id: str, model: WinModel, validation: Validation, recipe: Recipe, settings: Settings, found: Survey, rows: int
) -> Summary:
    """The leaderboard: the whole stack, each member alone, and the stack on some parts of the rows."""
    table = validation.metrics
    stack_metrics = table[table.member == "stack"]
    lines = [f"Model {model_id} ({recipe.name}), on {_describe_holdout(settings, found)}:"]
    lines.append(_line("stack", metrics.headline(stack_metrics)))

    members = [name for name in table.member.unique() if name != "stack"]
    if len(members) > 1:  # A single member is the stack.
        known = validation.routes["known"]
        for name in members:
            text = metrics.headline(table[table.member == name], sizes=False)
            is_used = known.second_layer or name in known.members
            lines.append(_line(name, text if is_used else f"{text} (left out of the blend)"))

    unseen = metrics.headline(stack_metrics, "route", "unseen")
    lines.append(_line("with cards hidden", f"{unseen} (unseen cards: {validation.routes['unseen'].imputation})"))
    lines.append(_line("those rows in full", metrics.headline(stack_metrics, "treatment", "not_hidden", sizes=False)))
    if (stack_metrics.slice == "time").any():
        lines.append(_line("the newest games", f"{metrics.headline(stack_metrics, 'time', 'newest')}, from older ones"))
    by_dataset = metrics.by_slice(stack_metrics, "dataset")
    lines += [_line(f"dataset {name}", metrics.headline(stack_metrics, "dataset", name)) for name in by_dataset]
    lines += _own_feature_lines(model)
    details: dict[str, Any] = {"model_id": model_id, "is_leaky": settings.is_leaky, "grouping": found.grouping()}
    if settings.focus and len(found.rows) > 1:
        own = found.rows[settings.focus]
        details["other_rows"] = rows - own
        others = f"the other datasets' {sum(found.rows.values()) - own:,} rows"
        used = f"{rows - own:,} of {others} were used" if rows > own else f"{others.capitalize()} were left out"
        lines.append(f"  {used}, since {'that many' if rows > own else 'none'} helped on {settings.focus}.")
    elif by_dataset and recipe.is_blend:
        lines.append("  The other lines pool the datasets. If the model is for one of them, name it with --focus.")
    details |= {"datasets": by_dataset, "newest": metrics.by_slice(stack_metrics, "time").get("newest")}
    return Summary("\n".join(lines), details | metrics.overall(stack_metrics))


def _own_feature_lines(model: WinModel) -> list[str]:
    """Each of the user's features, with its columns' share of each member's importance."""
    table, lines = importances(model), []
    for feature in model.encoder.own_features:
        shares = table[table.feature.isin(feature.columns)].groupby("member", sort=False).importance.sum()
        uses = ", ".join(f"{share:.1%} in {member}" for member, share in shares.items())
        lines.append(_line(f"feature {feature.part.name}", f"importance {uses}" if uses else "of no importance"))
    return lines


def _describe_holdout(settings: Settings, found: Survey) -> str:
    if settings.is_leaky:
        return "held-out rows (LEAKY: these overstate the model)"
    grouping = {name: unit for name, unit in found.grouping().items() if settings.focus in (None, name)}
    if len(found.rows) == 1:
        return f"held-out {next(iter(grouping.values()))}"
    return "held-out " + ", ".join(f"{unit} of {name}" for name, unit in grouping.items())


def _input_names(model: WinModel, member: Member) -> list[str]:
    known_route = model.routes["known"]
    if member.name == known_route.second_layer:
        return known_route.members
    names = model.encoder.matrix_columns
    if member.transform.columns is None:
        return names
    return [names[column] for column in member.transform.columns]


def _line(title: str, text: str) -> str:
    return f"  {title:19} {text}"
