import runpy
from pathlib import Path

import pytest

from matchlake.lake.errors import MatchlakeError, UsageError, describe
from matchlake.lake.folder import LakeFolder
from matchlake.lake.location import Location

ROOT = Path(__file__).parents[3]


def test_a_newer_lake_is_refused(tmp_path):
    (tmp_path / "_matchlake.json").write_text('{"format_version": 99}')
    with pytest.raises(MatchlakeError, match="upgrade matchlake"):
        LakeFolder(tmp_path)


def test_an_error_is_cut_to_its_root_cause_and_loses_its_credentials(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2hunter2")
    error = RuntimeError(
        "An error occurred\n: org.x.SparkException: aborted\n\tat x\n"
        "Caused by: java.io.IOException: bad hunter2hunter2\n\tat y"
    )
    assert describe(error) == "java.io.IOException: bad ***"
    assert describe(OSError("Generic S3 error\n   \x1b[31m↳\x1b[0m refused\n")) == "OSError: Generic S3 error: refused"
    with pytest.raises(UsageError, match="must not hold credentials"):
        Location.of("s3a://key:se/cret@bucket/lake")


def test_the_page_of_tables_is_up_to_date():
    assert runpy.run_path(ROOT / "docs/generate_tables.py")["page"]() == (ROOT / "docs/tables.md").read_text()
