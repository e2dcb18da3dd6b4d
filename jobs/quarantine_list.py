from typing import Annotated

import typer
from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import AnyDataset, AnyGame, Output
from matchlake.games import games_named, games_with
from matchlake.intake.quarantine import QUARANTINE
from matchlake.intake.tally import general_reason
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import CONTROL_CHARACTER, Summary

COLUMNS = ["game", "dataset", "source", "position", "line", "record_id", "reason"]
MAX_REASONS = 20


def run(
    lake: LakeFolder,
    dataset: AnyDataset = None,
    game: AnyGame = None,
    limit: Annotated[int, typer.Option(min=0, help="How many records to list.")] = 20,
    output: Output = "table",
) -> Summary:
    """List the records that were set aside, and count them by reason. ops.quarantine has their text."""
    lake.require_existing()
    games = games_with(lake, dataset, game) if dataset else games_named(game)
    chosen = {"game": [game.name for game in games]} | ({"dataset": [dataset]} if dataset else {})
    rows = lake.read_arrow(QUARANTINE, COLUMNS, **chosen).sort_by([(name, "ascending") for name in COLUMNS[:4]])
    records = rows.drop_columns("position")[:limit].to_pylist()

    rules = rows.select(["game", "dataset", "reason"]).to_pandas()
    rules["reason"] = rules.reason.map(general_reason, na_action="ignore")
    reasons = rules.value_counts().rename("records").reset_index().to_dict("records")

    parts = [_table(reasons[:MAX_REASONS]), _table(records)]
    if len(rows) > len(records) or len(reasons) > MAX_REASONS:
        parts.append(f"({len(records):,} of {len(rows):,} records; --limit shows more, and ops.quarantine has all)")
    text = "\n\n".join(part for part in parts if part) or "Nothing is in quarantine."
    return Summary(text, {"count": len(rows), "reasons": reasons, "records": records}).printed_as(output)


def _table(rows: list[dict]) -> str:
    cells = [
        {name: CONTROL_CHARACTER.sub(" ", "" if value is None else str(value)) for name, value in row.items()}
        for row in rows
    ]
    return tabulate(cells, "keys", disable_numparse=True)


if __name__ == "__main__":
    launch(run)
