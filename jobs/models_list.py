from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake.folder import LakeFolder
from matchlake.lake.models import registry
from matchlake.lake.summary import Summary

SHOWN = ("model_id", "game", "recipe", "datasets", "training_rows", "validation")


def run(lake: LakeFolder, output: Output = "table") -> Summary:
    """List the models, oldest first."""
    lake.require_existing()
    rows = []
    for game in registry.games(lake):
        roles = {registry.current_id(lake, game): "current", registry.pinned(lake, game): "current (pinned)"}
        champions = registry.champions(lake, game)
        for model in registry.newest_first(lake, game):
            status = [roles[model.id]] if model.id in roles else []
            if set(champions.values()) - set(roles):  # Otherwise every dataset has the current model.
                status += [f"champion of {dataset}" for dataset, champion in champions.items() if champion == model.id]
            rows.append({name: model.manifest[name] for name in SHOWN} | {"status": ", ".join(status)})
    rows.sort(key=lambda row: row["model_id"])
    text = tabulate([row | {"datasets": ", ".join(row["datasets"])} for row in rows], "keys", disable_numparse=True)
    return Summary(text or "There are no models yet.", {"models": rows}).printed_as(output)


if __name__ == "__main__":
    launch(run)
