"""SQL over the tables by name: for one query, or for good in the user's catalog."""

import contextlib
import re
import uuid

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.spark.frames import sql_text
from matchlake.lake.tables.schema import Table, catalog, table_named

SCHEMA_NAMES = "|".join(sorted({name.partition(".")[0] for name in catalog()}))
STRING_OR_COMMENT = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*|/\*.*?\*/"""
TABLE_NAME = (
    r"(?P<describing>\b(?:history|detail)\s+)?"
    rf"(?<![\w./`])`?(?P<schema>{SCHEMA_NAMES})`?\.`?(?P<table>\w+)`?"
    r"(?P<time_travel>\s+(?:version|timestamp)\s+as\s+of\b)?"
)
# Strings and comments come first, so that a name inside one is passed over.
TOKENS = re.compile(rf"{STRING_OR_COMMENT}|{TABLE_NAME}|`[^`]*`", re.IGNORECASE | re.DOTALL)


def query(lake: Lake, sql: str) -> DataFrame:
    """Run a statement that only reads. The session's catalog is left as it was."""
    if re.fullmatch(r"\s*show\s+tables\s*;?\s*", sql, re.IGNORECASE):
        rows = ", ".join(f"({sql_text(name)}, {sql_text(table.comment)})" for name, table in catalog().items())
        sql = f"SELECT * FROM VALUES {rows} AS t(name, comment)"
    # Spark resolves a query at once, so the views need not outlive this call.
    with contextlib.ExitStack() as cleanup:
        views: dict[Table, str] = {}

        def resolve(token: re.Match[str]) -> str:
            if not token["schema"]:
                return token[0]
            table = table_named(f"{token['schema']}.{token['table']}".lower())
            if token["describing"] or token["time_travel"]:  # Delta's history needs the table itself, not a view of it.
                path = lake.folder(table).spark_uri.replace("`", "``")
                return f"{token['describing'] or ''}delta.`{path}`{token['time_travel'] or ''}"
            if table not in views:
                views[table] = _create_view(lake, table)
                cleanup.callback(lake.spark.catalog.dropGlobalTempView, views[table])
            return f"global_temp.{views[table]}"

        statement = TOKENS.sub(resolve, sql).strip().rstrip(";")
        try:
            _require_read_only(lake.spark, statement)
            return lake.spark.sql(statement)
        except AnalysisException as error:
            raise UsageError(_one_line(error)) from error


def register(lake: Lake, prefix: str) -> list[str]:
    """Make every table and view known to the session's catalog. The catalog holds names; the data stays in the lake."""
    if not re.fullmatch(r"\w*", prefix, re.ASCII):
        raise UsageError("--prefix may hold only letters, digits and underscores")
    for name, table in catalog().items():
        lake.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {prefix}{name.partition('.')[0]}")
        if table.view:
            _register_view(lake.spark, table, prefix)
        else:
            _register_table(lake, table, prefix)
    return [prefix + name for name in catalog()]


def _create_view(lake: Lake, table: Table) -> str:
    """A global view can have the table's short name, as in `heroes.name`, without hiding a CTE or view of that name."""
    rows = lake.read(table)
    try:
        rows.createGlobalTempView(table.short_name)
    except AnalysisException:  # The user has one of that name.
        name = f"{table.short_name}_{uuid.uuid4().hex}"
        rows.createGlobalTempView(name)
        return name
    return table.short_name


def _require_read_only(spark: SparkSession, statement: str) -> None:
    """Spark runs a statement that writes as soon as it has parsed it. Only a query parses as a CTE."""
    if re.match(r"(desc|describe|show|explain)\s", statement, re.IGNORECASE):
        return
    try:
        spark.sql(f"DESCRIBE QUERY WITH statement AS (\n{statement}\n) SELECT 1")
    except ParseException as error:
        problem = f" ({_one_line(error)})" if re.match(r"select|with|from|\(", statement, re.IGNORECASE) else ""
        raise UsageError(f"this is not a valid query{problem}, and `sql` only reads") from error
    except AnalysisException:
        return  # It is a query. Running it names the mistake, at its right place.


def _one_line(error: AnalysisException) -> str:
    message = str(error).strip().splitlines()[0].replace("`global_temp`.", "").replace("global_temp.", "")
    hint = " Try SHOW TABLES." if "TABLE_OR_VIEW_NOT_FOUND" in message else ""
    return message.split(" Verify the spelling")[0] + hint


def _register_view(spark: SparkSession, view: Table, prefix: str) -> None:
    body = str(view.view).format(**{source.short_name: prefix + source.name for source in view.sources})
    columns = ", ".join(f"{field.name} COMMENT {sql_text(field.metadata['comment'])}" for field in view.delta.fields)
    spark.sql(f"CREATE OR REPLACE VIEW {prefix}{view.name} ({columns}) AS {body}")


def _register_table(lake: Lake, table: Table, prefix: str) -> None:
    spark, name = lake.spark, prefix + table.name
    lake.writer(table).create()
    if not spark.catalog.tableExists(name):
        spark.sql(f"CREATE TABLE {name} USING delta LOCATION {sql_text(lake.folder(table).spark_uri)}")
        return
    if spark.sql(f"DESCRIBE DETAIL {name}").collect()[0].id != lake.open(table).id:
        raise UsageError(f"the catalog already has another table named {name}; choose a --prefix")
