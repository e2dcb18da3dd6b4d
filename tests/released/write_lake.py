"""Writes the lake that stands for a release in the tests. Usage: write_lake.py WORK_FOLDER ARCHIVE.tar.xz

Run it once for each lake format, with that release installed. The archive holds `lake/`, the pipeline's `landing/`
folder and file, and `expected.json`: what the release itself read from the lake and answered with its models.
"""

import hashlib
import json
import shutil
import sys
import tarfile
from pathlib import Path

from matchlake import api
from matchlake.demo import card_games, drafts

PIPELINE = """
[hearthstone]
dataset = "live"
landing = ["landing/hearthstone"]
retrain = { recipe = "fast", new_labelled = 500, min_test_games = 5 }

[dota]
dataset = "pro"
landing = ["landing/dota"]
retrain = { new_labelled = 1000 }
"""


def write(file, records):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records))
    return str(file)


def fill(lake, folder):
    games = list(card_games.snapshots(40, seed=1, game_ids=True))[::2]
    write(folder / "landing/hearthstone/1.json", [*games, "{broken", games[0] | {"gamestate_id": 9000, "turn": -1}])
    matches = [*drafts.heroes(), *drafts.teams(), *drafts.matches(80, seed=1), {"match_id": 999}]
    write(folder / "landing/dota/1.json", matches)
    api.run(lake, "run", pipeline=write(folder / "pipeline.toml", [PIPELINE]))

    later = list(card_games.snapshots(12, seed=2, cards=30, game_ids=True))[::2]
    unlabelled = write(folder / "later.json", [state | {"decision": None} for state in later])
    api.run(lake, "hearthstone ingest", paths=unlabelled, dataset="later")
    labels = write(folder / "labels.txt", [state["decision"] for state in later])
    api.run(lake, "hearthstone ingest", labels=labels, dataset="later")
    api.run(lake, "hearthstone train", dataset="live")
    api.run(lake, "hearthstone train", dataset="live", recipe="paper", trees=4, trials=3)
    api.run(lake, "hearthstone evaluate", dataset="later")
    api.run(lake, "hearthstone study", dataset="live", test="later")

    later = write(folder / "drafts.json", drafts.matches(20, seed=2, patch=1, first_id=1001))
    api.run(lake, "dota ingest", paths=later, dataset="later")
    api.run(lake, "dota train", dataset="pro", recipe="blog")
    api.run(lake, "dota check", dataset="later", against="pro")
    api.run(lake, "dota evaluate", dataset="later")


def contents(rows):
    """A table's columns, its count of rows, and a digest of them all."""
    lines = sorted(rows.toJSON().collect())
    return {"columns": rows.columns, "rows": len(lines), "sha256": hashlib.sha256("".join(lines).encode()).hexdigest()}


def answers(lake, model):
    if model["game"] == "dota":
        (heroes,) = api.run(lake, "dota suggest", allies="1,2", enemies="3", model=model["model_id"]).details["answers"]
        return {hero["name"]: hero["probability"] for hero in heroes}
    scored = api.predict(lake, lake.read("hearthstone.features", dataset="later"), model["model_id"])
    return {str(row.gamestate_id): row.win_probability for row in scored.collect()}


def main(folder, archive):
    lake = api.Lake(folder / "lake")
    fill(lake, folder)
    models = api.run(lake, "models list").details["models"]
    expected = {
        "tables": {row.name: contents(lake.read(row.name)) for row in api.sql(lake, "SHOW TABLES").collect()},
        "models": models,
        "answers": {model["model_id"]: answers(lake, model) for model in models},
    }
    (folder / "expected.json").write_text(json.dumps(expected))
    shutil.rmtree(folder / "lake/data_docs")  # Great Expectations' pages and fonts, which no job reads.
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("lake", "landing", "pipeline.toml", "expected.json"):
            tar.add(folder / name, name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
