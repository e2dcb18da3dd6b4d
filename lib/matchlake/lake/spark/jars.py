"""The JVM libraries that matchlake needs, and where they are."""

import os
from importlib.metadata import version
from pathlib import Path

import pyspark

from matchlake.lake.errors import MatchlakeError
from matchlake.lake.spark.settings import spark_home

DELTA = "io.delta:delta-spark_2.12:3.3.3"
SYNAPSEML = "com.microsoft.azure:synapseml-lightgbm_2.12:1.1.3"
# Of the 27 jars that those two bring, these are the ones that get loaded.
SPARK_3_CORE = [
    DELTA,
    SYNAPSEML,
    "io.delta:delta-storage:3.3.3",
    "com.microsoft.azure:synapseml-core_2.12:1.1.3",
    "com.microsoft.ml.lightgbm:lightgbmlib:3.3.510",
    "io.spray:spray-json_2.12:1.3.5",
    "org.scalactic:scalactic_2.12:3.2.14",
    "commons-lang:commons-lang:2.6",
]
# Three parts of the AWS SDK (4 MB) serve in place of its bundle (281 MB).
SPARK_3_S3 = [
    "org.apache.hadoop:hadoop-aws:3.3.4",
    "com.amazonaws:aws-java-sdk-core:1.12.262",
    "com.amazonaws:aws-java-sdk-s3:1.12.262",
    "com.amazonaws:aws-java-sdk-dynamodb:1.12.262",
]
AWS_BUNDLE = "com.amazonaws:aws-java-sdk-bundle"


def is_spark_3() -> bool:
    return pyspark.__version__.startswith("3.")


def main_packages() -> list[str]:
    """What to give spark-submit's --packages. Maven Central has no SynapseML for Spark 4."""
    if is_spark_3():
        return [DELTA, SYNAPSEML]
    major, minor, *_ = pyspark.__version__.split(".")
    return [f"io.delta:delta-spark_{major}.{minor}_2.13:{version('delta-spark')}"]


def local_jars(settings: dict[str, str], s3: bool) -> list[Path]:
    """The jars on this machine; empty if Spark has to resolve them first."""
    own_folder = os.environ.get("MATCHLAKE_JARS")
    ivy = settings.get("spark.jars.ivy", "~/.ivy2" if is_spark_3() else "~/.ivy2.5.2")
    folder = Path(own_folder) if own_folder else Path(ivy, "jars").expanduser()
    files = [folder / "{}_{}-{}.jar".format(*package.split(":")) for package in _packages(s3)]
    if s3 and not is_spark_3():
        if not own_folder:  # Which AWS jars the connector brings differs by release, so only Spark can list them.
            return []
        files += sorted(folder.glob("software.amazon*.jar"))
    if all(file.exists() for file in files):
        return files
    if own_folder:
        command = f"MATCHLAKE_JARS= matchlake jars{' --s3' if s3 else ''} --to FOLDER"
        raise MatchlakeError(f"{own_folder} lacks some jars for Spark {pyspark.__version__}; fill it with `{command}`")
    return []


def jar_settings(settings: dict[str, str], s3: bool) -> dict[str, str]:
    """Settings that add the jars to the user's own."""
    if files := local_jars(settings, s3):
        additions = {"spark.jars": [file.absolute().as_uri() for file in files]}
    else:
        additions = {"spark.jars.packages": _packages(s3), "spark.jars.excludes": [AWS_BUNDLE]}
    return {name: ",".join(filter(None, [settings.get(name), *values])) for name, values in additions.items()}


def _packages(s3: bool) -> list[str]:
    if is_spark_3():
        return SPARK_3_CORE + SPARK_3_S3 if s3 else SPARK_3_CORE
    delta = [*main_packages(), f"io.delta:delta-storage:{version('delta-spark')}"]
    if not s3:
        return delta
    # The S3A connector must be of the very Hadoop that Spark ships.
    hadoop = next((spark_home() / "jars").glob("hadoop-client-api-*.jar")).stem.removeprefix("hadoop-client-api-")
    return [*delta, f"org.apache.hadoop:hadoop-aws:{hadoop}"]
