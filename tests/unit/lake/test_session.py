import random
import subprocess
import sys

import pytest

from matchlake import api
from matchlake.lake.errors import MatchlakeError, UsageError
from matchlake.lake.spark import cluster, jars, java, session, settings


@pytest.mark.parametrize(("reply", "message"), [(None, "no Java found"), ('openjdk version "1.8.0"', "is Java 8")])
def test_a_missing_or_unsuitable_java_is_named(tmp_path, monkeypatch, reply, message):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    if reply:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho '{reply}' >&2\n")
        (tmp_path / "bin/java").chmod(0o755)
    with pytest.raises(MatchlakeError, match=message):
        session.check_java()


def test_spark_3_5_and_4_are_supported_and_no_other():
    assert (session.check_spark("3.5.10"), session.check_spark("4.3.0")) == ((11, 17), (17, 21, 25))
    for version in ("3.4.4", "3.50.0", "5.0.0"):
        with pytest.raises(UsageError, match=r"use Spark 3\.5 or 4"):
            session.check_spark(version)


@pytest.mark.parametrize("s3", [False, True])
def test_a_folder_with_the_jars_of_another_spark_is_refused(s3, tmp_path, monkeypatch):
    (tmp_path / "io.delta_delta-spark_2.12-3.0.0.jar").touch()
    monkeypatch.setenv("MATCHLAKE_JARS", str(tmp_path))
    with pytest.raises(MatchlakeError, match="lacks some jars"):
        jars.local_jars({}, s3)


def test_spark_connect_is_refused_before_the_lake_is_touched(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", "sc://127.0.0.1")
    with pytest.raises(UsageError, match="Spark Connect"):
        api.Lake(tmp_path / "lake")
    assert list(tmp_path.iterdir()) == []


def test_without_a_jvm_settings_come_from_the_files_and_the_submit_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "jvm_settings", dict)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.setenv(
        "PYSPARK_SUBMIT_ARGS", "--conf 'spark.hadoop.c=from arguments' --conf=spark.hadoop.d=${env.D} pyspark-shell"
    )
    monkeypatch.setenv("D", "from a variable")
    (tmp_path / "spark-defaults.conf").write_text("# note\nspark.hadoop.b  from defaults\nspark.hadoop.c=lost\n")
    properties = "".join(f"<property><name>{name}</name><value>from xml</value></property>" for name in "ab")
    (tmp_path / "core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    assert settings.hadoop_settings() == {
        "a": "from xml",
        "b": "from defaults",
        "c": "from arguments",
        "d": "from a variable",
    }


def test_the_peak_overlap_of_tasks_on_some_slots_is_the_number_of_slots():
    dice = random.Random(1)
    for slots in range(1, 9):
        spans = []
        for _ in range(slots):
            start = dice.uniform(0, 0.9)
            for _ in range(dice.randint(1, 3)):
                spans.append((start, start + 1))
                start += 1 + dice.uniform(0, 0.1)
        assert cluster.peak_overlap(spans) == slots


def test_the_jvm_is_launched_before_an_import_begins_in_the_background(tmp_path):
    (tmp_path / "slow.py").write_text(
        "from matchlake.lake.spark.settings import jvm_settings\nhad_jvm = bool(jvm_settings())"
    )
    code = (
        "from matchlake import api\nfrom matchlake.lake.preloading import importing\n"
        "with importing(api.Lake('lake'), 'slow'):\n    import slow\nprint(slow.had_jvm)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "True\n"


def test_classes_are_archived_only_by_a_java_that_can_and_where_there_is_a_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    shared = f"-XX:SharedArchiveFile={tmp_path}/matchlake/spark-classes.jsa"
    assert java.class_archive_options(17, may_write=True) == java.class_archive_options(25, may_write=False) == []
    assert java.class_archive_options(25, may_write=True) == [shared, "-XX:+AutoCreateSharedArchive"]
    (tmp_path / "matchlake/spark-classes.jsa").touch()
    assert java.class_archive_options(25, may_write=False) == [shared]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "matchlake/spark-classes.jsa"))
    assert java.class_archive_options(25, may_write=True) == []


@pytest.mark.parametrize(
    ("master", "settings", "mebibytes"),
    [
        ("spark://a:7077", {}, 1024),
        ("spark://a:7077", {"memory": "4GB", "memoryOverhead": "512"}, 4608),
        ("yarn", {"memory": "2g"}, 384),
        ("yarn", {"memory": "10g"}, 1024),
        ("k8s://a", {"memory": "8g", "memoryOverhead": "2g", "pyspark.memory": "1048576k"}, 3072),
    ],
)
def test_a_containers_heap_is_not_counted_as_memory_for_python(master, settings, mebibytes):
    given = {f"spark.executor.{name}": value for name, value in settings.items()}
    assert cluster.memory_beside_the_heap(master, given) == mebibytes * 2**20
