"""Times each job as a whole command, beside its baselines. It prints two Markdown tables: the times, and the targets.

    uv run python tests/benchmarks/run.py --sizes small full slots tenfold --data DIR

All sizes but `small` and `odd` need --data, a folder with:

    train*.json  test*.json  test_labels.txt     snapshots, unpacked
    dota/{train,test,public_train}.jsonl.gz  dota/heroes.json
    human_games.tar.xz                           game logs

`slots` and `tenfold` go after `full`, whose model they use. The jobs' own output goes to stderr.
"""

import argparse
import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs
import psutil
import targets
import tenfold

from matchlake.lake.spark import jars, java, session

HERE = Path(__file__).parent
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
        started, peaks, children = time.perf_counter(), (0, 0), set()
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=output)
        while True:
            with contextlib.suppress(psutil.Error):
                peaks = tuple(map(max, peaks, memory(process)))
                children.update(process.children())
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        psutil.wait_procs(children, timeout=60)  # A JVM that writes the class archive would slow the next command.
        output.seek(0)
        text = output.read()
    print(f"--- {title}, {size}, {via}\n{text[-3000:]}", file=sys.stderr, flush=True)
    if code:
        sys.exit(f"{title} failed")
    if own := re.search(r"^seconds: (.*)", text, re.MULTILINE):
        seconds = float(own[1])
    print(f"| {title} | {size} | {via} | {seconds:.1f} | {peaks[0] / 1e9:.1f} | {peaks[1] / 1e9:.1f} |", flush=True)
    return seconds


def job(title, via, arguments, lake):
    """The command for a title such as "hearthstone train (fast)"."""
    words = title.split(" (")[0].split()
    start = ["matchlake", *words]
    if via == "submit":
        options = shlex.join(java.OPTIONS + java.class_archive_options(session.check_java(), may_write=False))
        start = ["spark-submit", "--driver-memory", "4g", "--driver-java-options", options]
        start += ["--packages", ",".join(jars.main_packages()), HERE.parents[1] / f"jobs/{'_'.join(words)}.py"]
    return [*start, *arguments, "--lake", lake]


def every_job(size, options, folder):
    files = inputs.given(options.data) if size == "full" else inputs.synthetic(folder, 1000)
    for via in options.via:
        for title, arguments in inputs.every_job(files, folder):
            yield title, via, job(title, via, arguments, folder / via)
    if size == "full":
        yield "baseline: DuckDB", "", [*BASELINE, "duckdb", folder, *files["train"]]
        yield "baseline: lightgbm", "", [*BASELINE, "lightgbm", folder / via]
        yield "baseline: HearthSim's parser", "", [*BASELINE, "hearthsim", *files["logs"]]
        if options.per_record:
            yield "baseline: per record", "", [sys.executable, options.per_record, folder / "flat", *files["train"]]


def on_one_core(size, options, folder):
    """Spark has a slot for each core that it may use. The small jobs tell what start-up costs there."""
    for name, files in (("small", inputs.synthetic(folder, 1000)), ("full", inputs.given(options.data))):
        for title, arguments in inputs.every_job(files, folder):
            if title in ("hearthstone ingest", "hearthstone ingest (test)", "hearthstone train", "hearthstone score"):
                yield title, name, ["taskset", "--cpu-list", "0", *job(title, "cli", arguments, folder / name)]


def large_jobs(size, options, folder):
    for title, rows, arguments, lake in tenfold.jobs(options.data, folder, models=folder.parent / "full/cli/models"):
        yield title, rows, job(title, "cli", arguments, lake)


def odd_jobs(size, options, folder):
    for title, arguments in inputs.odd_jobs(folder):
        yield title, "cli", job(title, "cli", arguments, folder / "cli")


SIZES = {"small": every_job, "full": every_job, "slots": on_one_core, "tenfold": large_jobs, "odd": odd_jobs}


def commands(options, folder):
    yield "--help", "", "cli", ["matchlake", "--help"]
    yield "baseline: bare session", "", "", [*BASELINE, "bare_session", folder]
    yield "demo", "", "cli", ["matchlake", "demo", "--lake", folder / "demo"]
    for size in options.sizes:
        (folder / size).mkdir()
        for title, via, command in SIZES[size](size, options, folder / size):
            yield title, size, via, command


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=["small"])
    parser.add_argument("--via", nargs="+", choices=["cli", "submit"], default=["cli", "submit"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--per-record", type=Path, help="a script that takes OUT_DIR FILE..., as a baseline for ingest")
    parser.add_argument("--skip", default="^$", help="leave out what matches this pattern in 'TITLE SIZE VIA'")
    parser.add_argument("--keep", type=Path, help="leave the lakes in this folder, which must be new")
    options = parser.parse_args()
    if set(options.sizes) - {"small", "odd"} and not options.data:
        parser.error("these sizes need --data")
    if options.keep:
        options.keep.mkdir(parents=True)
    print("| Command | Size | Via | Seconds | Driver's Python, GB | All processes, GB |\n|---|---|---|---|---|---|")
    seconds = {}
    with tempfile.TemporaryDirectory() as temporary:
        for title, size, via, command in commands(options, options.keep or Path(temporary)):
            if not re.search(options.skip, f"{title} {size} {via}"):
                seconds[title, size, via] = measure(title, size, via, command)
    targets.show(seconds)


if __name__ == "__main__":
    main()
