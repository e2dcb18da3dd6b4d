"""Writes tables.md from `schemas/`: uv run python docs/generate_tables.py"""

from pathlib import Path

from matchlake.lake.tables.schema import catalog

INTRODUCTION = """# Tables

Generated from `schemas/` by `docs/generate_tables.py`.

Each table is a Delta table at `<lake>/<schema>/<table>`, created when it is first written. They start at reader version
1, so DuckDB, Polars, delta-rs and Trino read them too, and they are [yours to change](your-tables.md). Views exist in
`matchlake sql`, and in your catalog after `matchlake register`.
"""


def listing(columns):
    rows = "".join(f"| `{name}` | `{kind}` | {comment} |\n" for name, (kind, comment) in columns.items())
    return f"| Column | Type | Meaning |\n|---|---|---|\n{rows}"


def page():
    sections = [INTRODUCTION]
    for name, table in sorted(catalog().items()):
        partition = f" Partitioned by `{', '.join(table.partition)}`." if table.partition else ""
        sections.append(f"## {name}\n\n{table.comment} Key: `{', '.join(table.key)}`.{partition}\n")
        sections.append(listing(table.definition["columns"]))
        structs = table.definition.get("structs", {})
        sections += [f"The struct `{struct}`:\n\n{listing(fields)}" for struct, fields in structs.items()]
    return "\n".join(sections)


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(page())
