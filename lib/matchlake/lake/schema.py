"""Table definitions, read from `schemas/`."""

import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from matchlake.lake.errors import UsageError

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

SCHEMAS = files("matchlake") / "schemas"
TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "timestamp": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class Table:
    """A Delta table or a view, named `<schema>.<table>`."""

    name: str

    @cached_property
    def definition(self) -> dict[str, Any]:
        return tomllib.loads((SCHEMAS / f"{self.name}.toml").read_text(encoding="utf-8"))

    @property
    def key(self) -> list[str]:
        return self.definition["key"]

    @property
    def partition(self) -> list[str]:
        return self.definition.get("partition", [])

    @property
    def view(self) -> str | None:
        return self.definition.get("view")

    @property
    def columns(self) -> list[str]:
        return list(self.definition["columns"])

    @cached_property
    def arrow(self) -> pa.Schema:
        return pa.schema(self._fields(self.definition["columns"]))

    @property
    def spark(self) -> "StructType":
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(self.arrow)
        for field in schema:
            field.metadata = {"comment": self.definition["columns"][field.name][1]}
        return schema

    def _fields(self, columns: dict[str, list[str]]) -> list[pa.Field]:
        return [pa.field(name, self._type(kind)) for name, (kind, _) in columns.items()]

    def _type(self, kind: str) -> pa.DataType:
        if kind.startswith("array<"):
            return pa.list_(self._type(kind[6:-1]))
        return TYPES[kind] if kind in TYPES else pa.struct(self._fields(self.definition["structs"][kind]))


@cache
def catalog() -> dict[str, Table]:
    """Every table and view by name, tables first."""
    tables = [Table(file.name.removesuffix(".toml")) for file in SCHEMAS.iterdir() if file.name.endswith(".toml")]
    return {table.name: table for table in sorted(tables, key=lambda table: (bool(table.view), table.name))}


def table_named(name: str) -> Table:
    if name not in catalog():
        raise UsageError(f"there is no table {name!r}; the tables are {', '.join(catalog())}")
    return catalog()[name]


def tables_with(column: str) -> list[Table]:
    return [table for table in catalog().values() if column in table.columns and not table.view]
