"""One Spark session, and one lake that the demo has filled, serve all of these tests."""

import shutil

import pytest

from matchlake import api
from matchlake.lake.spark import session


@pytest.fixture(scope="session")
def spark():
    # On a few rows, generating code for a query takes longer than running it. The cluster tests keep the defaults.
    interpreted = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
    return session.start(defaults=interpreted | {"spark.sql.shuffle.partitions": "2"})


@pytest.fixture
def lake(spark, tmp_path):
    return api.Lake(tmp_path / "a lake", spark)


@pytest.fixture(scope="session")
def demo_run(spark, tmp_path_factory):
    lake = api.Lake(tmp_path_factory.mktemp("demo") / "lake", spark)
    return lake, api.run(lake, "demo")


@pytest.fixture
def demo(demo_run):
    """For tests that only read."""
    return demo_run[0]


@pytest.fixture
def filled(demo, tmp_path):
    """A copy of the demo's lake, to write to."""
    return api.Lake(shutil.copytree(demo.root.path, tmp_path / "copy"), demo.spark)
