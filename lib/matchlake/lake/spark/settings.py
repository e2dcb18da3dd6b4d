"""The Spark and Hadoop settings that the user gave, wherever she gave them. Reading them starts no JVM."""

import argparse
import os
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from matchlake.lake.errors import keep_secret

# Hadoop expands `${env.NAME}` and `${env.NAME:-default}` in its settings.
VARIABLE = re.compile(r"\$\{env\.(?P<name>\w+)(:?-(?P<default>[^}]*))?\}")


def under_spark_submit() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def connect_to_jvm() -> None:
    """Attach to spark-submit's JVM, or launch one. No context is made yet, so settings can still be read and added."""
    from pyspark import SparkContext

    # Of PySpark's public calls, this is the one that connects and does nothing else to speak of.
    SparkContext.setSystemProperty("matchlake.connected", "true")


def jvm_settings() -> dict[str, str]:
    """The settings of the running JVM; empty if there is none."""
    if under_spark_submit():
        connect_to_jvm()
    if "pyspark" not in sys.modules:
        return {}
    from pyspark import SparkConf
    from pyspark.sql import SparkSession

    session = SparkSession.getActiveSession()
    conf = session.sparkContext.getConf() if session else SparkConf()
    return dict(conf.getAll())


def spark_settings() -> dict[str, str]:
    """The settings of the running JVM if there is one, else those that a new one would get."""
    settings = jvm_settings() or _settings_of_a_new_jvm()
    keep_secret(settings)
    return settings


def hadoop_settings() -> dict[str, str]:
    """Those of `core-site.xml`, overridden by Spark's `spark.hadoop.*`."""
    settings = _core_site()
    for name, value in spark_settings().items():
        if name.startswith("spark.hadoop."):
            settings[name.removeprefix("spark.hadoop.")] = value
    settings = {name: VARIABLE.sub(_expand, value) for name, value in settings.items()}
    keep_secret(settings)
    return settings


def spark_home() -> Path:
    spec = find_spec("pyspark")
    assert spec is not None
    return Path(os.environ.get("SPARK_HOME") or Path(str(spec.origin)).parent)


def _expand(variable: re.Match[str]) -> str:
    return os.environ.get(variable["name"]) or variable["default"] or variable[0]


def _conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf")


def _settings_of_a_new_jvm() -> dict[str, str]:
    """Those of `spark-defaults.conf` and $PYSPARK_SUBMIT_ARGS."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--conf", action="append", default=[])
    parser.add_argument("--properties-file", type=Path, default=_conf_folder() / "spark-defaults.conf")
    arguments, _ = parser.parse_known_args(shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", "")))
    text = arguments.properties_file.read_text() if arguments.properties_file.exists() else ""
    settings = dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]+(.*?)\s*$", text, re.MULTILINE))
    for setting in arguments.conf:
        name, _, value = setting.partition("=")
        settings[name] = value
    return settings


def _core_site() -> dict[str, str]:
    """Hadoop reads the first such file on Spark's classpath."""
    for folder in (_conf_folder(), os.environ.get("HADOOP_CONF_DIR")):
        if folder and Path(folder, "core-site.xml").exists():
            properties = ElementTree.parse(Path(folder, "core-site.xml")).iterfind("property")
            return {entry.findtext("name", "").strip(): entry.findtext("value", "").strip() for entry in properties}
    return {}
