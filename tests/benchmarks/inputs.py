"""What is timed: for each size, the input files and the commands, in an order in which each finds what it needs."""

import gzip
import sys
from itertools import chain, cycle, islice
from pathlib import Path

from matchlake.demo import card_games, drafts
from matchlake.demo.files import write_lines
from matchlake.lake.location import Location

sys.path.append(str(Path(__file__).parents[1]))
import power_log
from matches import public_matches


def write(file, records):
    write_lines(Location.of(file), records)
    return file


def gzipped(file):
    archive = file.with_name(f"{file.name}.gz")
    archive.write_bytes(gzip.compress(file.read_bytes(), 1))
    return archive


def snapshots(rows, seed, step=1, **options):
    return islice(card_games.snapshots(rows, seed, **options), 0, rows * step, step)


def repeated(records, key, count):
    return (record | {key: number} for number, record in enumerate(islice(cycle(records), count), 1))


def synthetic(folder, rows):
    """Every fifth state of each game, so that even a thousand rows hold enough games to split."""
    (log := folder / "Power.log").write_text(power_log.eventful_game())
    return {
        "train": [write(folder / "train.json", snapshots(rows, 1, step=5))],
        "test": [write(folder / "test.json", snapshots(rows, 2, step=5, cards=30))],
        "drafts": [write(folder / "drafts.json", chain(drafts.heroes(), drafts.teams(), drafts.matches(rows, 1)))],
        "later": [write(folder / "later.json", drafts.matches(rows // 10, 2, first_id=10**6))],
        "public": [write(folder / "public.json", public_matches(rows, 1))],
        "logs": [log],
    }


def given(data):
    return {
        "train": sorted(data.glob("train*.json")),
        "test": [*sorted(data.glob("test*.json")), "--labels", data / "test_labels.txt"],
        "drafts": [data / "dota/train.jsonl.gz", data / "dota/heroes.json"],
        "later": [data / "dota/test.jsonl.gz"],
        "public": [data / "dota/public_train.jsonl.gz"],
        "logs": [data / "human_games.tar.xz"],
    }


def every_job(files, folder):
    yield "hearthstone ingest", [*files["train"], "--dataset", "train"]
    yield "hearthstone ingest (test)", [*files["test"], "--dataset", "test"]
    yield "hearthstone check", ["--dataset", "test", "--against", "train"]
    yield "hearthstone train (paper)", ["--dataset", "train", "--recipe", "paper"]
    yield "hearthstone evaluate (paper, with scoring)", ["--dataset", "test"]
    yield "hearthstone train (fast)", ["--dataset", "train", "--recipe", "fast"]
    yield "hearthstone evaluate (fast, with scoring)", ["--dataset", "test"]
    yield "hearthstone train", ["--dataset", "train"]
    yield "hearthstone score", ["--dataset", "test"]
    yield "hearthstone evaluate", ["--dataset", "test"]
    yield "hearthstone study", ["--dataset", "train", "--test", "test"]
    yield "hearthstone ingest (game logs)", [*files["logs"], "--dataset", "logs"]
    yield "hearthstone score (game logs)", ["--dataset", "logs"]
    yield "hearthstone predict", files["logs"]
    yield "dota ingest", [*files["drafts"], "--dataset", "train"]
    yield "dota ingest (test)", [*files["later"], "--dataset", "test"]
    yield "dota ingest (public matches)", [*files["public"], "--dataset", "public"]
    yield "dota check", ["--dataset", "test", "--against", "train"]
    yield "dota train (public matches)", ["--dataset", "public"]
    yield "dota train", ["--dataset", "train"]
    yield "dota evaluate", ["--dataset", "test"]
    yield "dota evaluate (no updates)", ["--dataset", "test", "--update-every", "0"]
    yield "dota update", ["--dataset", "test"]
    yield "dota similar", ["1"]
    yield "dota suggest", ["--allies", "1,2"]
    yield "dota odds", ["--radiant", "1,2", "--dire", "3"]
    yield "quarantine list", []
    yield "status", []
    yield "sql", ["SELECT count(*) FROM hearthstone.snapshots"]
    yield "report", ["--out", folder / "report.html"]
    pipeline = folder / "pipeline.toml"
    pipeline.write_text('[hearthstone]\ndataset = "test"\n')
    yield "run (nothing new)", [pipeline]
    yield "maintain", []
    yield "datasets list", []
    yield "datasets drop", ["test", "--game", "dota"]


def odd_jobs(folder):
    """Shapes of data that the defaults were not chosen on."""
    states = list(snapshots(100_000, 1, cards=3000))
    for number in range(5000):
        write(folder / f"many/{number}.json", states[20 * number : 20 * number + 20])
    yield "hearthstone ingest (100,000 rows, 5,000 files)", [folder / "many", "--dataset", "many"]
    yield "hearthstone ingest (those files again)", [folder / "many", "--dataset", "many"]
    archive = gzipped(write(folder / "one.json", repeated(states, "gamestate_id", 500_000)))
    yield "hearthstone ingest (500,000 rows, one .gz)", [archive, "--dataset", "archive"]
    later = write(folder / "later.json", snapshots(100_000, 2, cards=3300))
    yield "hearthstone ingest (100,000 rows, one file)", [later, "--dataset", "later"]
    yield "hearthstone train (100,000 rows, 3,000 cards)", ["--dataset", "many"]
    yield "hearthstone score (100,000 rows, 3,300 cards)", ["--dataset", "later"]
    matches = write(folder / "drafts.json", repeated(drafts.matches(4000, 1), "match_id", 400_000))
    yield "dota ingest (400,000 drafts)", [matches, "--dataset", "many"]
    yield "dota train (400,000 drafts)", ["--dataset", "many"]
