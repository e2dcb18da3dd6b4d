from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake import upkeep
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline import config, games
from matchlake.pipeline.schedule import Schedule
from matchlake.pipeline.steps import summary_of


def run(
    lake: Lake,
    pipeline: Annotated[str, typer.Argument(help="The pipeline file, in TOML.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is due, and change nothing.")] = False,
    output: Output = "table",
) -> Summary:
    """Ingest and fetch what is new, check and score it, and retrain when the policy says so."""
    settings = config.load(pipeline)
    feeds = ((games.Hearthstone, settings.hearthstone), (games.Dota, settings.dota))
    schedules = [Schedule(lake, game(lake, feed), feed) for game, feed in feeds if feed]
    records = [schedule.steps for schedule in schedules]
    if dry_run:
        for schedule in schedules:
            schedule.plan()
        return summary_of(records, output)
    with writing(lake, "run") as this:
        for schedule in schedules:
            schedule.run()
        if steps := [f"{step['game']} {step['step']}: {step['status']}" for game in records for step in game.noted]:
            upkeep.compact(
                lake, [schedule.game.derivation for schedule in schedules], upkeep.COMMITS_BETWEEN_COMPACTIONS
            )
        this.details["steps"] = steps
        return summary_of(records, output)


if __name__ == "__main__":
    launch(run)
