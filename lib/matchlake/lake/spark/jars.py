"""The JVM libraries that matchlake needs, and where they are."""

import os
from pathlib import Path

from matchlake.lake.errors import MatchlakeError

DELTA = "io.delta:delta-spark_2.12:3.3.3"
SYNAPSEML = "com.microsoft.azure:synapseml-lightgbm_2.12:1.1.3"
# Of the 27 jars that those two bring, these are the ones that get loaded.
CORE = [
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
S3 = [
    "org.apache.hadoop:hadoop-aws:3.3.4",
    *(f"com.amazonaws:aws-java-sdk-{part}:1.12.262" for part in ("core", "s3", "dynamodb")),
]


def jar_files(settings: dict[str, str], s3: bool) -> list[Path]:
    """Where the jars are, or will be once Spark has fetched them."""
    folder = os.environ.get("MATCHLAKE_JARS") or Path(settings.get("spark.jars.ivy", "~/.ivy2"), "jars").expanduser()
    return [Path(folder, "{}_{}-{}.jar".format(*package.split(":"))) for package in CORE + S3 * s3]


def jar_settings(settings: dict[str, str], s3: bool) -> dict[str, str]:
    """Settings that add the jars to the user's own, and ask Maven Central only when one is missing."""
    files = jar_files(settings, s3)
    missing = [file for file in files if not file.exists()]
    if not missing:
        ours = {"spark.jars": [file.absolute().as_uri() for file in files]}
    elif "MATCHLAKE_JARS" in os.environ:
        raise MatchlakeError(f"{missing[0]} is missing; fill that folder with `matchlake jars --to FOLDER`")
    else:
        ours = {"spark.jars.packages": CORE + S3 * s3, "spark.jars.excludes": ["com.amazonaws:aws-java-sdk-bundle"]}
    return {name: ",".join(filter(None, [settings.get(name), *values])) for name, values in ours.items()}
