from typing import Annotated

import typer

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake.errors import MatchlakeError
from matchlake.lake.lake import Lake
from matchlake.lake.runs import writing
from matchlake.lake.summary import Summary
from matchlake.pipeline import config
from matchlake.pipeline.schedule import Schedule
from matchlake.pipeline.steps import gravest_error, summary_of


def run(
    lake: Lake,
    pipeline: Annotated[str, typer.Argument(help="The pipeline file, in TOML.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is due, and change nothing.")] = False,
    output: Output = "table",
) -> Summary:
    """Ingest and fetch what is new, check and score it, retrain when the policy says so, and send the alerts."""
    pipelines, notify = config.load(lake, pipeline)
    schedules = [Schedule(section, notify) for section in pipelines]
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
    except MatchlakeError as error:
        if error is not gravest_error(steps):  # A step's error is raised again below, with the whole summary.
            raise
    finally:
        for schedule in schedules:
            schedule.send_alerts()
    return summary_of(steps, output)


def _take_steps(lake: Lake, schedules: list[Schedule]) -> None:
    with writing(lake, "run") as this:
        for schedule in schedules:
            schedule.run()
        taken = [step for schedule in schedules for step in schedule.steps.noted]
        this.details["steps"] = [f"{step['game']} {step['step']}: {step['status']}" for step in taken]
        if error := gravest_error([schedule.steps for schedule in schedules]):
            raise error


if __name__ == "__main__":
    launch(run)
