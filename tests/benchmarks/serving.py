"""Times serving, beside the way through Spark, and prints a Markdown table.

    uv run python tests/benchmarks/serving.py LAKE SNAPSHOTS.json [--log Power.log] [--plugin my_parts.py]

The lake needs a Hearthstone model, and gains a dataset for a while. The snapshots are JSON Lines.
"""

import argparse
import json
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from matchlake import api

CALLS = 1000
COMMANDS = 5


def report(title, calls, unit="s"):
    """The median and the 95th percentile of the time that each call takes."""
    seconds = []
    for call in calls:
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    median, slow = np.percentile(seconds, [50, 95]) * (1000 if unit == "ms" else 1)
    print(f"| {title} | {len(seconds):,} | {median:.2f} {unit} | {slow:.2f} {unit} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lake")
    parser.add_argument("snapshots", type=Path)
    parser.add_argument("--log", help="one game's log")
    parser.add_argument("--plugin")
    parser.add_argument("--without-spark", action="store_true")
    options = parser.parse_args()
    shared = ["--lake", options.lake, *(["--plugin", options.plugin] if options.plugin else [])]

    def command(*words):
        return lambda: subprocess.run(["matchlake", *map(str, words), *shared], check=True, capture_output=True)

    with options.snapshots.open() as lines:
        records = [json.loads(line) for line in islice(lines, CALLS)]
    model = api.load_model(options.lake, "hearthstone", plugins=options.plugin)
    print("| What | Runs | Median | 95th percentile |\n|---|---|---|---|")
    report("`load_model`: one snapshot", [lambda record=record: model.predict(record) for record in records], "ms")
    report(f"`load_model`: {len(records):,} at once", [lambda: model.predict(records)] * COMMANDS, "ms")
    with tempfile.TemporaryDirectory() as folder:
        one = Path(folder, "one.json")
        one.write_text(json.dumps(records[0]))
        report("`predict`: one snapshot", [command("hearthstone", "predict", one)] * COMMANDS)
        if options.log:
            report("`predict`: a game log", [command("hearthstone", "predict", options.log)] * COMMANDS)
        report("`predict`: the whole file", [command("hearthstone", "predict", options.snapshots)])
        if options.without_spark:
            return
        for title, file in (("one snapshot", one), ("the whole file", options.snapshots)):
            ingest = command("hearthstone", "ingest", file, "--dataset", "benchmark")
            score = command("hearthstone", "score", "--dataset", "benchmark")
            report(f"`ingest` and `score`: {title}", [lambda ingest=ingest, score=score: (ingest(), score())])
            command("datasets", "drop", "benchmark")()


if __name__ == "__main__":
    main()
