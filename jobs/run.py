from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.games import GAMES
from matchlake.lake import upkeep
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline import config
from matchlake.pipeline.schedule import Schedule
from matchlake.pipeline.steps import summary_of


def run(
    lake: Lake,
    pipeline: Annotated[str, typer.Argument(help="The pipeline file, in TOML.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is due, and change nothing.")] = False,
    output: Output = "table",
) -> Summary:
    """Ingest and fetch what is new, check and score it, and retrain when the policy says so."""
    schedules = [Schedule(lake, GAMES[game], feed) for game, feed in config.load(pipeline).items()]
    steps = [schedule.steps for schedule in schedules]
    if dry_run:
        for schedule in schedules:
            schedule.plan()
        return summary_of(steps, output)
    with writing(lake, "run") as this:
        for schedule in schedules:
            schedule.run()
        taken = [step for of_game in steps for step in of_game.noted]
        this.details["steps"] = [f"{step['game']} {step['step']}: {step['status']}" for step in taken]
        if taken and lake.has_used_spark:  # Compaction may need the JVM, and can wait for a run that needs it too.
            upkeep.compact(lake, upkeep.COMMITS_BETWEEN_COMPACTIONS)
        return summary_of(steps, output)


if __name__ == "__main__":
    launch(run)
