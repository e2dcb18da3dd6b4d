"""Times each job as a whole command, beside its baselines, and prints a Markdown table.

    uv run python tests/benchmarks/run.py --sizes small tenfold --via cli submit

The size `full` needs --data: a folder with unpacked train*.json, test*.json and test_labels.txt, and with
dota/{train,test}.jsonl.gz and dota/heroes.json. The other sizes are synthetic. The jobs' own output goes to stderr.
"""

import argparse
import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs
import psutil

from matchlake.lake.spark import jars

HERE = Path(__file__).parent
ROWS = {"small": 1000, "tenfold": 10_000}
SUBMIT = ["spark-submit", "--driver-memory", "4g", "--packages", ",".join(jars.main_packages())]
BASELINE = [sys.executable, HERE / "baselines.py"]


def memory(process):
    """Resident bytes of the driver's Python, and of the whole tree. Run locally, the JVM holds the executors too."""
    driver, total = 0, 0
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):  # It has ended.
            size = member.memory_info().rss
            total += size
            driver = driver or size * ("python" in member.exe())
    return driver, total


def measure(title, size, via, command):
    with tempfile.TemporaryFile("w+") as output:
        started, peaks = time.perf_counter(), (0, 0)
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=output)
        while True:
            with contextlib.suppress(psutil.Error):
                peaks = tuple(map(max, peaks, memory(process)))
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if code:
        sys.exit(f"{title} failed:\n{text[-3000:]}")
    if own := re.search(r"^seconds: (.*)", text, re.MULTILINE):
        seconds = float(own[1])
    print(f"| {title} | {size} | {via} | {seconds:.2f} | {peaks[0] / 1e9:.1f} | {peaks[1] / 1e9:.1f} |", flush=True)
    print(f"--- {title}, {size}, {via}\n{text[-2500:]}", file=sys.stderr, flush=True)


def commands(options, folder):
    yield "--help", "", "cli", ["matchlake", "--help"]
    yield "baseline: bare session", "", "", [*BASELINE, "bare_session", folder]
    yield "demo", "", "cli", ["matchlake", "demo", "--lake", folder / "demo"]
    for size in options.sizes:
        own = folder / size
        own.mkdir()
        files = inputs.given(options.data) if size == "full" else size in ROWS and inputs.synthetic(own, ROWS[size])
        jobs = list(inputs.every_job(files, own) if files else inputs.odd_jobs(own))
        for via in options.via:
            for title, arguments in jobs:
                words = title.split(" (")[0].split()
                script = HERE.parents[1] / f"jobs/{'_'.join(words)}.py"
                start = ["matchlake", *words] if via == "cli" else [*SUBMIT, script]
                yield title, size, via, [*start, *arguments, "--lake", own / via]
        if files:
            yield "baseline: DuckDB", size, "", [*BASELINE, "duckdb", own, *files["train"]]
            yield "baseline: lightgbm", size, "", [*BASELINE, "lightgbm", own / via]
        if files and options.per_record:
            yield "baseline: per record", size, "", [sys.executable, options.per_record, own / "flat", *files["train"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=[*ROWS, "full", "odd"], default=list(ROWS))
    parser.add_argument("--via", nargs="+", choices=["cli", "submit"], default=["cli", "submit"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--per-record", type=Path, help="a script that takes OUT_DIR FILE..., as a baseline for ingest")
    parser.add_argument("--skip", default="^$", help="leave out what matches this pattern in 'TITLE SIZE VIA'")
    parser.add_argument("--keep", type=Path, help="leave the lakes in this folder, which must be new")
    options = parser.parse_args()
    if "full" in options.sizes and not options.data:
        parser.error("the size `full` needs --data")
    if options.keep:
        options.keep.mkdir(parents=True)
    print("| Command | Size | Via | Seconds | Driver's Python, GB | All processes, GB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for title, size, via, command in commands(options, options.keep or Path(temporary)):
            if not re.search(options.skip, f"{title} {size} {via}"):
                measure(title, size, via, command)


if __name__ == "__main__":
    main()
