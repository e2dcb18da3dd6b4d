from datetime import UTC, datetime, timedelta

import pytest

from matchlake.game import Retrain
from matchlake.lake.errors import UsageError
from matchlake.lake.models.registry import StoredModel
from matchlake.pipeline import config, policy


def test_a_pipeline_file_names_an_unknown_setting_and_resolves_its_paths(tmp_path):
    file = tmp_path / "p.toml"
    file.write_text('[dota]\ndataset = "d"\nlanding = ["in", "/abs"]\n')
    assert config.load(str(file))["dota"].landing == [f"{tmp_path}/in", "/abs"]
    file.write_text(file.read_text() + "[dota.retrain]\nmax_age = 3\n")
    with pytest.raises(UsageError, match=r"unknown setting `max_age`.*dota\.retrain"):
        config.load(str(file))


@pytest.mark.parametrize(
    ("settings", "labelled", "has_shifted", "reason"),
    [
        ({"new_labelled": 50}, 149, True, None),
        ({"new_labelled": 50}, 150, False, "there are 50 new labelled rows"),
        ({"new_labelled": 50}, 60, False, "there are 60 new labelled rows"),
        ({"on_shift": True}, 101, True, "the data has shifted"),
        ({"on_shift": True, "max_age_days": 1}, 100, True, None),
        ({"max_age_days": 9}, 101, False, "the model is over 9 days old"),
        ({"max_age_days": 11}, 101, False, None),
    ],
)
def test_retraining_policy(settings, labelled, has_shifted, reason):
    manifest = {
        "created_at": (datetime.now(UTC) - timedelta(days=10)).isoformat(),
        "datasets": ["d"],
        "labelled_rows": 100,
    }
    assert (
        policy.reason_to_train(
            Retrain(**settings), StoredModel("m", "dota", None, manifest), ["d"], labelled, has_shifted
        )
        == reason
    )
