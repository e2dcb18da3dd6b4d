from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.games import GAMES
from matchlake.lake.folder import LakeFolder
from matchlake.lake.summary import Summary


def run(lake: LakeFolder, output: Output = "table") -> Summary:
    """List the datasets and their sizes."""
    lake.require_existing()
    rows = []
    for game in GAMES.values():
        tables = [(lake.open(records.table), records.label) for records in game.formats]
        for dataset in sorted({dataset for stored, _ in tables for dataset in stored.datasets()}):
            if count := sum(stored.count({"dataset": dataset}) for stored, _ in tables):
                labelled = sum(stored.count({"dataset": dataset}, not_null=label) for stored, label in tables)
                rows.append({"game": game.name, "dataset": dataset, "rows": count, "labelled": labelled})
    text = tabulate(rows, "keys", disable_numparse=True) or "There are no datasets yet."
    return Summary(text, {"datasets": rows}).printed_as(output)


if __name__ == "__main__":
    launch(run)
