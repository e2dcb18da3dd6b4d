"""What the logs tell of how a derived table lags behind its source."""

import shutil

import pytest
from lakes import delta

from matchlake import api
from matchlake.dota.game import DOTA
from matchlake.dota.tables import MATCHES, PICKS_BANS
from matchlake.lake.derived import lag
from matchlake.lake.runs import writing


def add(lake, table, dataset, match_id):
    lake.writer(table).append([{"dataset": dataset, "match_id": match_id}])


def measured(lake):
    state = lag.measure(lake, DOTA.derivation)
    return (state.datasets, state.remedy.name, state.results.name) if state.datasets else None


@pytest.fixture
def lake(tmp_path):
    lake = api.Lake(tmp_path)
    with writing(lake, "test"):
        for table in (MATCHES, PICKS_BANS):
            for dataset, match_id in (("a", 1), ("a", 2), ("b", 3)):
                add(lake, table, dataset, match_id)
        lag.record_agreement(lake, lag.measure(lake, DOTA.derivation))
        yield lake


def test_compaction_and_new_settings_change_nothing(lake):
    for table in (MATCHES, PICKS_BANS):
        delta(lake, table.name).optimize.compact()
        delta(lake, table.name).alter.add_constraint({"positive": "match_id > 0"})
    assert measured(lake) is None


def test_rows_that_a_job_added_are_all_that_is_due(lake):
    add(lake, MATCHES, "b", 4)
    assert measured(lake) == (["b"], "APPEND", "KEEP")
    delta(lake, MATCHES.name).optimize.compact()
    assert measured(lake) == (["a", "b"], "COMPLETE", "KEEP")


def test_an_edit_puts_its_dataset_alone_in_doubt(lake):
    delta(lake, MATCHES.name).update(new_values={"duration": 5}, predicate="match_id = 3")
    assert measured(lake) == (["b"], "RECOMPUTE", "CHECK")


def test_an_edit_of_the_target_is_no_edit_of_the_source(lake):
    delta(lake, PICKS_BANS.name).delete("match_id = 1")
    assert measured(lake) == (["a"], "RECOMPUTE", "KEEP")


def test_an_edit_of_the_target_during_catching_up_still_shows_afterwards(lake):
    add(lake, MATCHES, "b", 4)
    before = lag.measure(lake, DOTA.derivation)
    delta(lake, PICKS_BANS.name).delete("match_id = 1")
    lag.record_agreement(lake, before)
    assert measured(lake) == (["a"], "RECOMPUTE", "KEEP")


def test_without_its_note_or_its_folder_the_whole_target_is_in_doubt(lake):
    note = lag.stamp_file(lake, DOTA.derivation)
    content = note.read()
    note.write(b"")
    assert measured(lake) == (["a", "b"], "RECOMPUTE", "CHECK")
    note.write(content)
    shutil.rmtree(lake.folder(PICKS_BANS).path)
    assert measured(lake) == (["a", "b"], "RECOMPUTE", "KEEP")


def test_another_table_at_the_same_version_is_not_taken_for_the_source(lake):
    shutil.rmtree(lake.folder(MATCHES).path)
    for match_id in (7, 8, 9):
        add(lake, MATCHES, "a", match_id)
    assert measured(lake) == (["a", "b"], "RECOMPUTE", "CHECK")


def test_an_edit_that_was_half_caught_up_with_and_then_undone_still_shows(lake):
    delta(lake, MATCHES.name).update(new_values={"duration": 5}, predicate="match_id = 3")
    add(lake, PICKS_BANS, "b", 3)
    delta(lake, MATCHES.name).restore(2)
    assert measured(lake) == (["b"], "RECOMPUTE", "CHECK")


def test_results_are_discarded_if_the_target_no_longer_shows_what_they_came_from(lake):
    delta(lake, MATCHES.name).update(new_values={"duration": 5}, predicate="match_id = 3")
    delta(lake, PICKS_BANS.name).update(new_values={"hero_id": 5}, predicate="match_id = 3")
    assert measured(lake) == (["b"], "RECOMPUTE", "DISCARD")
