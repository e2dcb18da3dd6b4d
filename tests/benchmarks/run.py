"""Times each job as a whole command, beside its baselines, and prints a Markdown table.

    uv run python tests/benchmarks/run.py --sizes small tenfold --via cli submit

The size `full` needs --data: a folder with unpacked train*.json, test*.json and test_labels.txt, and with
dota/{train,test}.jsonl.gz and dota/heroes.json. The other sizes are synthetic.
"""

import argparse
import contextlib
import itertools
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from matchlake.demo import card_games, drafts
from matchlake.demo.files import write_lines
from matchlake.lake import jars
from matchlake.lake.location import Location

HERE = Path(__file__).parent
ROWS = {"small": 1000, "tenfold": 10_000}


def synthetic(folder, rows):
    def file(name, records):
        return [write_lines(Location.of(folder / name), records).removeprefix("file:")]

    return {
        "train": file("train.json", itertools.islice(card_games.snapshots(rows, 1), rows)),
        "test": file("test.json", itertools.islice(card_games.snapshots(rows, 2, cards=30), rows)),
        "labels": [],
        "drafts": file("drafts.json", itertools.chain(drafts.heroes(), drafts.teams(), drafts.matches(rows, 1))),
        "later": file("later.json", drafts.matches(rows // 10, 2, first_id=10**6)),
    }


def given(data):
    return {
        "train": sorted(data.glob("train*.json")),
        "test": sorted(data.glob("test*.json")),
        "labels": ["--labels", data / "test_labels.txt"],
        "drafts": [data / "dota/train.jsonl.gz", data / "dota/heroes.json"],
        "later": [data / "dota/test.jsonl.gz"],
    }


def jobs(files, folder):
    """Each job's title and arguments, in an order in which each finds what it needs."""
    yield "hearthstone ingest", [*files["train"], "--dataset", "train"]
    yield "hearthstone ingest (test)", [*files["test"], *files["labels"], "--dataset", "test"]
    yield "hearthstone check", ["--dataset", "test", "--against", "train"]
    yield "hearthstone train (fast)", ["--dataset", "train", "--recipe", "fast"]
    yield "hearthstone train", ["--dataset", "train"]
    yield "hearthstone score", ["--dataset", "test"]
    yield "hearthstone evaluate", ["--dataset", "test"]
    yield "hearthstone study", ["--dataset", "train", "--test", "test"]
    yield "dota ingest", [*files["drafts"], "--dataset", "train"]
    yield "dota ingest (test)", [*files["later"], "--dataset", "test"]
    yield "dota check", ["--dataset", "test", "--against", "train"]
    yield "dota train", ["--dataset", "train"]
    yield "dota evaluate", ["--dataset", "test"]
    yield "dota similar", ["1"]
    yield "dota suggest", ["--allies", "1,2"]
    yield "sql", ["SELECT count(*) FROM hearthstone.snapshots"]
    yield "report", ["--out", folder / "report.html"]
    yield "maintain", []


def measure(title, size, command):
    """Prints the time, and the peak resident memory of the whole process tree."""
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=output)
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(True)]))
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if code:
        sys.exit(f"{title} failed:\n{text[-3000:]}")
    own = re.search(r"^seconds: (.*)", text, re.MULTILINE)
    print(f"| {title} | {size} | {float(own[1]) if own else seconds:.1f} | {peak / 1e9:.1f} |", flush=True)
    print(text[-2500:], file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=[*ROWS, "full"], default=list(ROWS))
    parser.add_argument("--via", nargs="+", choices=["cli", "submit"], default=["cli", "submit"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--per-record", type=Path, help="a script that takes OUT_DIR FILE..., as a baseline for ingest")
    parser.add_argument("--skip", default="^$", help="leave out the titles that match this pattern")
    parser.add_argument("--keep", type=Path, help="leave the lakes in this folder")
    options = parser.parse_args()
    submit = ["spark-submit", "--driver-memory", "4g", "--packages", f"{jars.DELTA},{jars.SYNAPSEML}"]

    def timed(title, size, *command):
        if not re.search(options.skip, title):
            measure(title, size, command)

    print("| Command | Size | Seconds | Peak GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        folder, baseline = options.keep or Path(temporary), [sys.executable, HERE / "baselines.py"]
        timed("--help", "", "matchlake", "--help")
        timed("baseline: bare session", "", *baseline, "bare_session", folder)
        timed("demo", "", "matchlake", "demo", "--lake", folder / "demo")
        for size in options.sizes:
            files = given(options.data) if size == "full" else synthetic(folder, ROWS[size])
            for via in options.via:
                lake = folder / f"{size}-{via}"
                for title, arguments in jobs(files, folder):
                    words = title.split(" (")[0].split()
                    start = (
                        ["matchlake", *words]
                        if via == "cli"
                        else [*submit, HERE.parents[1] / f"jobs/{'_'.join(words)}.py"]
                    )
                    timed(
                        title if via == "cli" else f"{title}, by spark-submit", size, *start, *arguments, "--lake", lake
                    )
            timed("baseline: DuckDB", size, *baseline, "duckdb", folder, *files["train"])
            timed("baseline: lightgbm", size, *baseline, "lightgbm", lake)
            if options.per_record:
                timed(
                    "baseline: per record", size, sys.executable, options.per_record, folder / "flat", *files["train"]
                )


if __name__ == "__main__":
    main()
