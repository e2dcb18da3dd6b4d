from typing import Any

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import CONTROL_CHARACTER, Summary
from matchlake.pipeline import alerts, delivery, notes

NEEDS_ATTENTION = 3


def run(lake: LakeFolder, output: Output = "table") -> Summary:
    """Show the open alerts, worst first, and each pipeline's state. Exit 3 if an alert is open."""
    lake.require_existing()
    open_alerts = alerts.still_open(lake.read_records(alerts.ALERTS))
    waiting = [contest for contest in lake.read_records(registry.CONTESTS) if contest["outcome"] == "waiting"]
    pipelines = [_state_of(lake, noted, waiting) for noted in notes.load_all(lake)]

    lines = [] if open_alerts else ["No alert is open.", ""]
    for alert in open_alerts:
        lines.append(f"{alerts.title(alert)} ({alert['severity']}, since {alert['opened_at']:%Y-%m-%d %H:%M} UTC)")
        lines += [*(f"  {line}" for line in alert["message"].split("\n")), ""]
    for state in pipelines:
        model = f"model {state['model_id']}" if state["model_id"] else "no model yet"
        lines.append(f"{state['game']} {state['dataset']}: last run {state['ran_at']:%Y-%m-%d %H:%M} UTC, {model}")
        lines += [f"  {line}" for line in state["contests"] + state["undelivered"]]
        if state["has_stopped"]:
            drop = alerts.command(lake, "pipelines", "drop", state["dataset"], "--game", state["game"])
            lines.append(f"  It has not run for a week. If that is meant: {drop}")
    if not pipelines:
        lines.append("No pipeline has run on this lake; alerts come from `matchlake run`.")
    text = "\n".join(CONTROL_CHARACTER.sub(" ", line) for line in lines)
    details = {"alerts": open_alerts, "pipelines": pipelines}
    return Summary(text, details, NEEDS_ATTENTION if open_alerts else 0).printed_as(output)


def _state_of(lake: LakeFolder, noted: notes.Notes, contests: list[dict[str, Any]]) -> dict[str, Any]:
    own = [contest for contest in contests if (contest["game"], contest["dataset"]) == (noted.game, noted.dataset)]
    return {
        "game": noted.game,
        "dataset": noted.dataset,
        "ran_at": noted.ran_at,
        "has_stopped": noted.has_stopped,
        "model_id": registry.current_id(lake, noted.game, noted.dataset),
        "contests": [contest["verdict"] for contest in own],
        "undelivered": delivery.problems(notes.folder_of(lake, noted.game, noted.dataset)),
        "refused_files": {name: refusal.reason for name, refusal in noted.refused.items()},
    }


if __name__ == "__main__":
    launch(run)
