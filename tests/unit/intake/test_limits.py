"""A small file must not fill the memory, or keep a job busy for hours."""

import gzip
import tracemalloc

import power_log
import pyarrow as pa
import pytest
from records import as_lines, snapshot, staged, zipped

from matchlake.dota.ingest.load import MATCH_FILES
from matchlake.hearthstone.ingest.snapshots import SNAPSHOT_FILES
from matchlake.lake.errors import DataRefused

MIB = 2**20
RECORD = as_lines([snapshot()]).encode()
GAME = power_log.game().encode()
LOG_LINE = b"D 10:00:00.0 GameState.DebugPrintPower() - TAG_CHANGE Entity=4 tag=DAMAGE value=1\n"
# A file's start, and what it repeats without end.
ENDLESS = {
    "line.json": (b'{"a": "', b"x"),
    "array.json": (b"[", b"0,"),
    "objects.json": (b"[", b"{},"),
    "blank": (RECORD, b"\n"),
    "scraps.json": (b"", b"{}\n"),
    "Power.log": (GAME, LOG_LINE),
    "line.log": (GAME, b"x"),
    "game.xml": (b"<HSReplay><Game>", b"<a/>"),
    "drafts.json": (b"", b"{}\n"),
    "picks.csv": (b"match_id,hero_id,is_pick\n", b"\n"),
}


def repeated(text, size):
    return text * (size // len(text))


def refusal(file, content):
    file.write_bytes(content)
    with pytest.raises(DataRefused, match=f"{file.name}.* limit") as error:
        staged(MATCH_FILES if file.name.startswith(("picks", "drafts")) else SNAPSHOT_FILES, [file], file.parent)
    return str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["gz", "zst"])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_file_that_unpacks_to_8_gib_is_refused_in_little_memory(tmp_path, name, compression):
    start, unit = ENDLESS[name]
    compress = gzip.compress if compression == "gz" else lambda text: pa.compress(text, "zstd", asbytes=True)
    content = compress(start) + compress(repeated(unit, 8 * MIB)) * 1024
    tracemalloc.start()
    try:
        refusal(tmp_path / f"{name}.{compression}", content)
        assert tracemalloc.get_traced_memory()[1] < 512 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "size", "limit"),
    [
        ("array.json", 17, "16 MiB"),
        ("blank", 17, "blank lines"),
        ("scraps.json", 1, "unreadable records in a row"),
        ("drafts.json", 1, "unreadable records in a row"),
        ("Power.log", 40, "32 MiB"),
        ("line.log", 17, "16 MiB"),
        ("game.xml", 33, "32 MiB"),
    ],
)
def test_the_same_content_unpacked_meets_a_limit_of_its_own(tmp_path, name, size, limit):
    start, unit = ENDLESS[name]
    assert limit in refusal(tmp_path / name, start + repeated(unit, size * MIB))


def test_archives_xml_entities_and_countless_games_have_limits(tmp_path):
    assert "200 times" in refusal(tmp_path / "a.zip", zipped({"a.json": b"\n" * 20 * MIB}))
    assert "within each other" in refusal(tmp_path / "b.zip", zipped({"b.zip": zipped({"b.zip": zipped({})})}))
    entities = b'<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><HSReplay><Game id="&b;"></Game></HSReplay>'
    assert "entities" in refusal(tmp_path / "c.xml", entities)
    assert "10,000 games" in refusal(tmp_path / "d.log", GAME.splitlines(keepends=True)[0] * 10_001)
