"""Running a pipeline as a scheduler would, and reading its alerts."""

from records import write

from matchlake import api

NOTIFY = '\n[alerts]\nnotify = ["${HOOK}"]'


def runner(lake, folder, text):
    """Write `pipeline.toml` and its landing folder `in`. The function returned runs it, and gives the steps taken."""
    (folder / "in").mkdir(parents=True, exist_ok=True)
    file = write(folder / "pipeline.toml", [text])

    def run(**options):
        steps = api.run(lake, "run", pipeline=file, **options).details["steps"]
        return [f"{step['step']} {step['status']}" for step in steps]

    return run


def open_alerts(lake):
    """Their messages, by kind."""
    return {alert["kind"]: alert["message"] for alert in api.run(lake, "status").details["alerts"]}
