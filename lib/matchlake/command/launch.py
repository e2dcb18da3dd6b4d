"""Turns a job's `run` function into a command, for the CLI and for spark-submit alike."""

import contextlib
import gc
import inspect
import logging
import os
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn

import typer

from matchlake.command import unused_libraries
from matchlake.command.progress import ProgressLog
from matchlake.lake.errors import MatchlakeError, describe, redact
from matchlake.lake.folder import LakeFolder
from matchlake.lake.plugins import Plugins
from matchlake.lake.spark.settings import under_spark_submit
from matchlake.lake.summary import Summary
from matchlake.lake.tables.version import NeedsSpark

# Every job has these: each one's type, and its default.
SHARED_OPTIONS = {
    "lake": (Annotated[str | None, typer.Option(help="The lake's URI. Default: $MATCHLAKE_LAKE, else ./lake.")], None),
    "plugin": (
        Annotated[
            list[str] | None,
            typer.Option(help="A .py file or module with your own features and members. Default: $MATCHLAKE_PLUGINS."),
        ],
        None,
    ),
    "verbose": (Annotated[bool, typer.Option("--verbose", help="Show Spark's logs and stack traces.")], False),
}


def execute(run: Callable[..., Summary], arguments: Sequence[str], name: str | None = None) -> int:
    """Parse the arguments by the function's signature, call it, print its summary, and give the exit code."""
    first, *own = inspect.signature(run).parameters.values()
    verbose_errors = "--verbose" in arguments

    def command(lake: str | None, plugin: list[str] | None, verbose: bool, **options: Any) -> int:
        def run_on(opened: LakeFolder) -> Summary:
            opened.plugins = Plugins.of(plugin or None)
            with progress.showing(opened.count_tasks):
                return run(opened, **options)

        progress = _set_up_logging(verbose, name or "The job")
        try:
            summary = run_on(_open_lake(first.annotation, lake))
        except NeedsSpark:
            if first.annotation is not LakeFolder:
                raise
            # Such a job only reads, so it can start again.
            summary = run_on(_lake_with_spark(lake))
        if summary.text:
            print(summary.text, flush=True)
        return summary.exit_code

    keyword = inspect.Parameter.KEYWORD_ONLY
    shared = [
        inspect.Parameter(key, keyword, annotation=kind, default=value) for key, (kind, value) in SHARED_OPTIONS.items()
    ]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(help=run.__doc__, context_settings={"help_option_names": ["-h", "--help"]})(command)
    try:
        return typer.main.get_command(app).main(_one_flag_each(arguments), name, standalone_mode=False)
    except typer.TyperException as error:
        print(f"error: {error.format_message()} See --help.", file=sys.stderr)
        return 2
    except BrokenPipeError:
        return 1
    except Exception as error:
        if verbose_errors:
            print(redact(traceback.format_exc()), file=sys.stderr)
        if isinstance(error, MatchlakeError) and error.findings:
            print(error.findings, flush=True)
        hint = "" if isinstance(error, MatchlakeError) or verbose_errors else " (--verbose shows more)"
        print(f"error: {describe(error)}{hint}", file=sys.stderr)
        return error.exit_code if isinstance(error, MatchlakeError) else 1


def _one_flag_each(arguments: Sequence[str]) -> list[str]:
    """`--patch 7.31 7.32` means `--patch 7.31 --patch 7.32`."""
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 1 and spread[-2] in ("--patch", "--against-patch") and not argument.startswith("-"):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def launch(run: Callable[..., Summary], arguments: Sequence[str] | None = None, name: str | None = None) -> NoReturn:
    """Run a job as the process's main program."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a scheduler's stop is recorded.
    sys.setswitchinterval(0.0002)  # Each call to the JVM waits this long for a thread that is importing.
    unused_libraries.hide_from(run)
    code = execute(run, sys.argv[1:] if arguments is None else arguments, name)
    if "pyspark" in sys.modules:
        with contextlib.suppress(Exception):
            _stop_spark(code)
    gc.freeze()  # Spares the exit a last collection of every object that the libraries made.
    sys.exit(code)


def _open_lake(kind: type[LakeFolder], uri: str | None) -> LakeFolder:
    """A job that asks only for a LakeFolder is spared importing Spark and the games."""
    return LakeFolder(uri) if kind is LakeFolder else _lake_with_spark(uri)


def _lake_with_spark(uri: str | None) -> LakeFolder:
    from matchlake.games import DERIVATIONS, DIGESTS, ROLLUPS
    from matchlake.lake.lake import Lake

    return Lake(uri, None, DERIVATIONS, ROLLUPS, DIGESTS)


def _stop_spark(code: int) -> None:
    from py4j.java_gateway import GatewayParameters, JavaGateway
    from pyspark.sql import SparkSession

    spark = SparkSession.getActiveSession()
    if not spark:
        return
    is_yarn_cluster = spark.sparkContext.master == "yarn" and spark.conf.get("spark.submit.deployMode") == "cluster"
    spark.stop()
    # SynapseML leaves a thread behind that would keep spark-submit alive. YARN ends the JVM itself, and would take an
    # exit for a failure.
    if under_spark_submit() and "synapse.ml.lightgbm" in sys.modules and not is_yarn_cluster:
        logging.disable()
        sys.stdout.flush()
        time.sleep(0.2)  # The JVM relays Python's output.
        port, secret = int(os.environ["PYSPARK_GATEWAY_PORT"]), os.environ["PYSPARK_GATEWAY_SECRET"]
        JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=secret)).jvm.java.lang.System.exit(code)


def _set_up_logging(verbose: bool, job: str) -> ProgressLog:
    log = logging.getLogger("matchlake")
    # A descriptor of its own is still heard while a thread is `silenced`.
    handler = ProgressLog(os.fdopen(os.dup(2), "w", errors="backslashreplace"), job)
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    if not verbose:
        warnings.simplefilter("ignore")
        logging.getLogger().addHandler(logging.NullHandler())
        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):  # PySpark 4's stack traces.
            logging.getLogger(name).disabled = True
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return handler
