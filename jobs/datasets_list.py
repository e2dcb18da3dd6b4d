from tabulate import tabulate

from matchlake.command.launch import launch
from matchlake.command.options import Output
from matchlake.lake.lake import Lake
from matchlake.lake.queries import query
from matchlake.lake.summary import Summary

SIZES = """
SELECT 'hearthstone' AS game, dataset, count(*) AS rows, count(decision) AS labelled
FROM hearthstone.snapshots GROUP BY 2
UNION ALL
SELECT 'dota', dataset, count(*), count(radiant_win) FROM dota.matches GROUP BY 2
ORDER BY game DESC, dataset
"""


def run(lake: Lake, output: Output = "table") -> Summary:
    """List the datasets and their sizes."""
    lake.require_existing()
    rows = [row.asDict() for row in query(lake, SIZES).collect()]
    return Summary(
        tabulate(rows, "keys", disable_numparse=True) or "There are no datasets yet.", {"datasets": rows}
    ).printed_as(output)


if __name__ == "__main__":
    launch(run)
