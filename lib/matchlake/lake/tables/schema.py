"""Table definitions, read from `schemas/`."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import deltalake
import pyarrow as pa

from matchlake.lake.errors import UsageError

SCHEMAS = files("matchlake") / "schemas"
TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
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

    @cached_property
    def numeric_key(self) -> list[str]:
        return [name for name in self.key if pa.types.is_integer(self.arrow.field(name).type)]

    @property
    def path(self) -> str:
        """Its folder, within the lake."""
        return self.name.replace(".", "/")

    @property
    def partition(self) -> list[str]:
        return self.definition.get("partition", [])

    @property
    def view(self) -> str | None:
        return self.definition.get("view")

    @property
    def sources(self) -> list["Table"]:
        """The tables that a view selects from."""
        return [Table(name) for name in self.definition["of"]]

    @property
    def comment(self) -> str:
        return self.definition["comment"]

    @property
    def short_name(self) -> str:
        return self.name.partition(".")[2]

    @property
    def columns(self) -> list[str]:
        return list(self.definition["columns"])

    @cached_property
    def arrow(self) -> pa.Schema:
        return pa.schema(self._fields(self.definition["columns"]))

    def arrow_of(self, columns: Sequence[str]) -> pa.Schema:
        return pa.schema([self.arrow.field(name) for name in columns])

    @property
    def delta(self) -> deltalake.Schema:
        """The schema that the table is created with, comments included."""
        fields = [field.with_metadata({"comment": self.definition["columns"][field.name][1]}) for field in self.arrow]
        return deltalake.Schema.from_arrow(pa.schema(fields))

    def _fields(self, columns: dict[str, list[str]]) -> list[pa.Field]:
        return [pa.field(name, self._type(kind)) for name, (kind, _) in columns.items()]

    def _type(self, kind: str) -> pa.DataType:
        if kind.startswith("array<"):
            return pa.list_(self._type(kind.removeprefix("array<").removesuffix(">")))
        if kind in TYPES:
            return TYPES[kind]
        return pa.struct(self._fields(self.definition["structs"][kind]))


@cache
def catalog() -> dict[str, Table]:
    """Every table and view by name, tables first."""
    tables = [Table(file.name.removesuffix(".toml")) for file in SCHEMAS.iterdir() if file.name.endswith(".toml")]
    return {table.name: table for table in sorted(tables, key=lambda table: (bool(table.view), table.name))}


def leaf_types(fields: Iterable[pa.Field], prefix: str = "") -> dict[str, pa.DataType]:
    """The type of each column and struct field, by a path such as `player.hand.[].name`."""
    types: dict[str, pa.DataType] = {}
    for field in fields:
        if pa.types.is_struct(field.type):
            types |= leaf_types(field.type, f"{prefix}{field.name}.")
        elif pa.types.is_list(field.type) or pa.types.is_large_list(field.type):
            types |= leaf_types([pa.field("[]", field.type.value_type)], f"{prefix}{field.name}.")
        else:
            types[prefix + field.name] = field.type
    return types


def table_named(name: str) -> Table:
    if name not in catalog():
        raise UsageError(f"there is no table {name!r}; the tables are {', '.join(catalog())}")
    return catalog()[name]


def tables_with(column: str) -> list[Table]:
    return [table for table in catalog().values() if column in table.columns and not table.view]
