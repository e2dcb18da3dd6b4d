from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline.config import PipelineFile
from matchlake.pipeline.schedule import Schedule
from matchlake.pipeline.steps import gravest_error, summary_of


def run(
    lake: Lake,
    pipeline: Annotated[str, typer.Argument(help="The pipeline file, in TOML.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is due, and change nothing.")] = False,
    output: Output = "table",
) -> Summary:
    """Ingest and fetch what is new, check and score it, retrain when the policy says so, and send the alerts."""
    file = PipelineFile.read(pipeline)
    with lake.with_plugins(file.plugins):
        return _run(lake, [Schedule(section, file.notify) for section in file.pipelines(lake)], dry_run, output)


def _run(lake: Lake, schedules: list[Schedule], dry_run: bool, output: str) -> Summary:
    steps = [schedule.steps for schedule in schedules]
    if dry_run:
        for schedule in schedules:
            schedule.plan()
        return summary_of(steps, output)
    for schedule in schedules:
        schedule.send_alerts()  # Also first, or a run that is always killed would never send any.
        schedule.download()
    try:
        _take_steps(lake, schedules)
        for schedule in schedules:
            schedule.export()
    finally:
        for schedule in schedules:
            schedule.send_alerts()
    return summary_of(steps, output)


def _take_steps(lake: Lake, schedules: list[Schedule]) -> None:
    steps = [schedule.steps for schedule in schedules]
    try:
        with writing(lake, "run") as this:
            for schedule in schedules:
                schedule.run()
            taken = [step for of_game in steps for step in of_game.noted]
            this.details["steps"] = [f"{step['game']} {step['step']}: {step['status']}" for step in taken]
            if error := gravest_error(steps):
                raise error
    except MatchlakeError as error:
        if error is not gravest_error(steps):  # A step's error is raised again later, with the whole summary.
            raise


if __name__ == "__main__":
    launch(run)
