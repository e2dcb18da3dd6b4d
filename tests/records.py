"""Test records: a base, plus what the test is about."""

import io
import json
import tarfile
import zipfile
from collections import defaultdict
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from matchlake.demo.card_games import FLAGS
from matchlake.dota.ingest import assembly, references
from matchlake.hearthstone.features import extraction
from matchlake.hearthstone.ingest import snapshots
from matchlake.intake.files.finding import find
from matchlake.intake.files.sources import FileSplit
from matchlake.intake.files.tasks import plan_tasks
from matchlake.intake.readers import record_files
from matchlake.intake.records import RECORDS
from matchlake.intake.staging import Stager
from matchlake.intake.tally import Tally
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location
from matchlake.lake.tables.files import write_file
from matchlake.quality import suites
from matchlake.quality.rules import rules_of

NO_FLAGS = dict.fromkeys(FLAGS, False)


def minion(name="Yeti", **changes):
    stats = {"crystals_cost": 4, "attack": 4, "hp_current": 5, "hp_max": 5, "can_attack": False, "frozen": False}
    return {"name": name} | stats | NO_FLAGS | changes


def held(name="Yeti", **changes):
    return {"name": name, "type": "MINION", "crystals_cost": 4, "attack": 4, "hp": 5} | NO_FLAGS | changes


def spell(name="Bolt", cost=1):
    return {"name": name, "type": "SPELL", "crystals_cost": cost}


def side(board, hand_count, mana, hero):
    basics = {
        "hero_card_id": 25,
        "hp": 30,
        "armor": 0,
        "attack": 0,
        "special_skill_used": False,
        "weapon_durability": 0,
    }
    counts = {"deck_count": 20, "fatigue_damage": 0, "hand_count": hand_count, "played_minions_count": len(board)}
    stats = {"crystals_all": mana, "crystals_current": mana} | counts
    return {"hero": basics | (hero or {}), "stats": stats, "played_cards": list(board)}


def snapshot(id=1, hand=(), board=(), enemy_board=(), mana=5, hero=None, enemy_hero=None, **changes):
    player = side(board, len(hand), mana, hero) | {"hand": list(hand)}
    return {"gamestate_id": id, "turn": 5, "player": player, "opponent": side(enemy_board, 3, 4, enemy_hero)} | changes


def as_lines(records):
    return "".join((record if isinstance(record, str) else json.dumps(record)) + "\n" for record in records)


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(as_lines(records))
    return str(path)


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files, compression="gz"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    return content.getvalue()


def as_parquet(records, **options):
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), content := io.BytesIO(), **options)
    return content.getvalue()


def as_stored(states):
    parsed = snapshots.parse(pa.array([as_lines([state]).encode() for state in states], pa.large_binary()))
    assert not any(parsed.facts["read_error"])
    return parsed.rows


def feature_table(states):
    return extraction.compute(as_stored(states))


def features_of(state):
    return feature_table([state]).to_pylist()[0]


def side_rows(tally, folder):
    """The rows for the side table, after `staged`."""
    return [row for file in tally.side_files for row in pq.read_table(folder / ".staged" / file.path).to_pylist()]


def staged(record_format, paths, folder, tasks=None, suite=None):
    """What the executors make of some files: the rows without their place, the rejects, and the tally.

    Parts of records are brought together here, as Spark's shuffle would.
    """
    lake, out = LakeFolder(folder / "no lake"), Location.of(folder / ".staged")
    stager = Stager(record_format, rules_of(suites.load(suite or f"{record_format.game}_validity")), "d", out, out)
    tally = Tally()

    def read(files):
        return [row for file in files for row in pq.read_table((out / file.path).path).to_pylist()]

    for task in tasks or plan_tasks(find([str(path) for path in paths], record_format.kinds, lake), 1):
        tally.add(stager.stage(task))
    if tally.error:
        raise tally.error
    parts = defaultdict(list)
    for part in read(tally.part_files):
        parts[part["part_of"]].append(part | {"state": "new"})
    if parts:
        names = references.hero_ids_by_name(lake, tally)
        whole = [record for of_match in parts.values() for record in assembly.matches_of(of_match, names)]
        file = write_file(out, pa.Table.from_pylist(whole, RECORDS))
        of_whole = replace(stager, format=replace(record_format, read=record_files.read))
        tally.add(of_whole.stage([FileSplit(record_files.RecordFile(out / file.path, file.size, 0))]))
    rows = [{name: row[name] for name in row if name not in ("source", "position")} for row in read(tally.row_files)]
    return rows, read(tally.reject_files), tally
