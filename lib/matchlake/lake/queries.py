"""SQL over the tables by name: for one query, or for good in the user's catalog."""

import re

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame

from matchlake.lake.errors import UsageError
from matchlake.lake.lake import Lake
from matchlake.lake.schema import catalog, table_named

# Strings and comments come first, so that a name inside one is passed over.
TOKENS = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*|/\*.*?\*/"""
    r"|(?P<before>\b(?:history|detail)\s+)?(?<![\w./`])`?(?P<schema>hearthstone|dota|ops)`?\.`?(?P<table>\w+)`?"
    r"(?P<after>\s+(?:version|timestamp)\s+as\s+of\b)?|`[^`]*`",
    re.IGNORECASE | re.DOTALL,
)


def query(lake: Lake, sql: str) -> DataFrame:
    """Run a statement that only reads. The session's catalog is left as it was."""

    def resolved(token: re.Match[str]) -> str:
        if not token["schema"]:
            return token[0]
        table = table_named(f"{token['schema']}.{token['table']}".lower())
        if token["before"] or token["after"]:  # Delta's history needs the table itself, not a view of it.
            return f"{token['before'] or ''}delta.`{lake.folder(table).uri.replace('`', '``')}`{token['after'] or ''}"
        lake.read(table).createOrReplaceGlobalTempView(token["table"])
        return f"global_temp.{token['table']}"

    if re.fullmatch(r"\s*show\s+tables\s*;?\s*", sql, re.IGNORECASE):
        rows = ", ".join(
            f"({sql_text(name)}, {sql_text(table.definition['comment'])})" for name, table in catalog().items()
        )
        sql = f"SELECT * FROM VALUES {rows} AS t(name, comment)"
    statement = TOKENS.sub(resolved, sql).strip().rstrip(";")
    parser = lake.spark._jsparkSession.sessionState().sqlParser()
    try:
        parser.parsePlan(statement)
        if not re.match(r"(desc|describe|show|explain)\s", statement, re.IGNORECASE):
            try:
                parser.parseQuery(statement)
            except (ParseException, Py4JJavaError) as error:
                raise UsageError(
                    "`sql` only reads; tables change through the jobs, which hold the lake's lock"
                ) from error
        return lake.spark.sql(statement)
    except AnalysisException as error:
        message = str(error).strip().splitlines()[0].replace("`global_temp`.", "").replace("global_temp.", "")
        raise UsageError(
            message.split(" Verify the spelling")[0] + (" Try SHOW TABLES." if "TABLE_OR_VIEW_NOT" in message else "")
        ) from error


def register(lake: Lake, prefix: str) -> list[str]:
    """Make every table and view known to the session's catalog. The catalog holds names; the data stays in the lake."""
    if not re.fullmatch(r"\w*", prefix, re.ASCII):
        raise UsageError("--prefix may hold only letters, digits and underscores")
    spark = lake.spark
    for name, table in catalog().items():
        spark.sql(f"CREATE SCHEMA IF NOT EXISTS {prefix}{name.split('.')[0]}")
        if table.view:
            body = table.view.format(**{used.split(".")[1]: prefix + used for used in table.definition["of"]})
            columns = ", ".join(f"{field.name} COMMENT {sql_text(field.metadata['comment'])}" for field in table.spark)
            spark.sql(f"CREATE OR REPLACE VIEW {prefix}{name} ({columns}) AS {body}")
            continue
        lake.create(table)
        if not spark.catalog.tableExists(prefix + name):
            spark.sql(f"CREATE TABLE {prefix}{name} USING delta LOCATION {sql_text(lake.folder(table).uri)}")
        elif spark.sql(f"DESCRIBE DETAIL {prefix}{name}").collect()[0].id != lake.delta(table).detail().collect()[0].id:
            raise UsageError(f"the catalog already has another table named {prefix}{name}; choose a --prefix")
    return [prefix + name for name in catalog()]


def sql_text(text: str) -> str:
    """A string literal, for the few places where Spark takes no parameter."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"
