"""However the same records are split, ordered, repeated and mended, the lake ends up the same."""

import contextlib
import json
import random
from itertools import islice, pairwise

import pandas as pd
import pytest
from lakes import rows
from records import as_lines, as_parquet, write

from matchlake import api
from matchlake.demo import card_games, drafts
from matchlake.lake.errors import DataRefused

pytestmark = pytest.mark.slow


def cut(items, dice, pieces, shortest=1):
    ends = sorted(dice.sample(range(shortest, len(items) - shortest + 1, shortest), pieces - 1))
    return [items[start:end] for start, end in pairwise([0, *ends, len(items)])]


def contents(lake, table, dataset, leave_out=("source", "position")):
    stored = rows(lake, table, dataset=dataset)
    return sorted(repr({name: row[name] for name in row if name not in ("dataset", *leave_out)}) for row in stored)


def damaged(state, dice):
    return dice.choice([json.dumps(state)[:40], "garbled", state | {"turn": -1}])


@pytest.mark.parametrize("seed", [0])
def test_snapshots_labels_and_the_submission(filled, tmp_path, seed):
    dice, lake = random.Random(seed), filled
    labelled = list(islice(card_games.snapshots(20, seed), 0, 360, 10))
    states = [state | {"gamestate_id": number, "decision": None} for number, state in enumerate(labelled, 1)]
    labels = write(tmp_path / "labels.txt", [str(dice.randrange(2)) for _ in states])
    incurable = dice.randrange(len(states))
    states[incurable]["turn"] = 999

    def ingest(dataset, *paths, **options):
        api.run(lake, "hearthstone ingest", paths=list(paths), dataset=dataset, **options)

    def outcome(dataset):
        api.run(lake, "hearthstone score", dataset=dataset, out=str(tmp_path / "out.txt"))
        tables = [
            contents(lake, f"hearthstone.{name}", dataset) for name in ("snapshots", "features", "pending_labels")
        ]
        rejects = contents(lake, "ops.quarantine", dataset, ("source", "position", "line", "run_id"))
        return (tables, rejects), [float(line) for line in (tmp_path / "out.txt").read_text().split()]

    ingest("clean", write(tmp_path / "clean.json", states), labels=labels)

    pieces = {tmp_path / f"in/{number}.json": piece for number, piece in enumerate(cut(states, dice, 3, shortest=6))}
    for file, piece in pieces.items():
        at = dice.randrange(len(piece))
        write(file, [*piece[:at], damaged(piece[at], dice), *piece[at + 1 :]])
    for some in cut(dice.sample([str(file) for file in pieces], 3), dice, dice.randint(1, 3)):
        ingest("messy", *some)
    steps = ["label", "label", "repeat", *pieces]
    for step in dice.sample(steps, len(steps)):
        if step == "label":
            ingest("messy", *dice.choice([[], [str(tmp_path / "in")]]), labels=labels)
        elif step == "repeat":
            ingest("messy", write(tmp_path / "copy.json", [state for state in states[:4] if state["turn"] != 999]))
        else:
            ingest("messy", write(step, pieces[step]))

    (messy, messy_scores), (clean, clean_scores) = outcome("messy"), outcome("clean")
    assert messy == clean
    assert messy_scores == pytest.approx(clean_scores, abs=1.5e-6), "32-bit sums depend a little on the batch"
    assert len(messy_scores) == len(states)


@pytest.mark.parametrize("seed", range(2))
def test_drafts_in_pages_of_any_format(lake, tmp_path, seed):
    dice = random.Random(seed)
    matches = list(drafts.matches(24, seed))
    matches[dice.randrange(24)]["picks_bans"].pop()

    def ingest(dataset, *paths):
        api.run(lake, "dota ingest", paths=[str(path) for path in paths], dataset=dataset)

    def save(name, records):
        kind = dice.choice(["csv", "json", "jsonl", "parquet"])
        texts = {
            "csv": pd.DataFrame(records).to_csv(),
            "json": json.dumps({"rows": records}),
            "jsonl": as_lines(records),
        }
        file = tmp_path / f"{name}.{kind}"
        file.write_bytes(as_parquet(records) if kind == "parquet" else texts[kind].encode())
        return file

    ingest("clean", write(tmp_path / "clean.json", matches))

    steps = [{"match_id": match["match_id"]} | step for match in matches for step in match["picks_bans"]]
    details = [{name: match[name] for name in match if name != "picks_bans"} for match in matches]
    files = [save(f"steps-{number}", page) for number, page in enumerate(cut(steps, dice, 4, shortest=7))]
    files += [save(f"matches-{number}", page) for number, page in enumerate(cut(details, dice, 2))]
    for some in cut(dice.sample(files, len(files)), dice, 5):
        # A page with no whole draft is refused, and comes again below.
        with contextlib.suppress(DataRefused):
            ingest("messy", *some)
    for file in dice.sample(files, 2):
        file.touch()
    ingest("messy", *files)

    for table in ("dota.matches", "dota.picks_bans"):
        assert contents(lake, table, "messy") == contents(lake, table, "clean")
    only_verdict = ("source", "position", "line", "run_id", "record")
    assert contents(lake, "ops.quarantine", "messy", only_verdict) == contents(
        lake, "ops.quarantine", "clean", only_verdict
    )
    assert len(rows(lake, "dota.matches", dataset="messy")) == 23
