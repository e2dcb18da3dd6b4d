import pytest

from matchlake.api import Lake
from matchlake.lake.errors import UsageError
from matchlake.pipeline.config import PipelineFile


def test_a_pipeline_file_names_an_unknown_setting_and_resolves_its_paths(tmp_path):
    file = tmp_path / "p.toml"
    file.write_text('[dota]\ndataset = "d"\nlanding = ["in", "/abs"]\n')
    (pipeline,) = PipelineFile.read(str(file)).pipelines(Lake(tmp_path))
    assert pipeline.feed.landing == [f"{tmp_path}/in", "/abs"]
    file.write_text(file.read_text() + "[dota.retrain]\nmax_age = 3\n")
    with pytest.raises(UsageError, match=r"unknown setting `max_age`.*dota\.retrain"):
        PipelineFile.read(str(file)).pipelines(Lake(tmp_path))
