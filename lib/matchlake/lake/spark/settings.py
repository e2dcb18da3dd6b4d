"""The Spark settings that the user gave, wherever she gave them."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from matchlake.lake.errors import keep_secret


def under_spark_submit() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def given_settings() -> dict[str, str]:
    """Those of the running JVM if there is one, else those in `spark-defaults.conf`."""
    pyspark = sys.modules.get("pyspark")
    if under_spark_submit() or (pyspark and pyspark.SparkContext._gateway):
        from pyspark import SparkConf, SparkContext

        SparkContext._ensure_initialized()
        context = SparkContext._active_spark_context
        settings = dict((context.getConf() if context else SparkConf()).getAll())
    else:
        defaults = _conf_folder() / "spark-defaults.conf"
        text = defaults.read_text() if defaults.exists() else ""
        settings = dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]+(.*?)\s*$", text, re.MULTILINE))
    keep_secret(settings)
    return settings


def _conf_folder() -> Path:
    spec = find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or Path(str(spec and spec.origin)).parent
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(home, "conf"))
