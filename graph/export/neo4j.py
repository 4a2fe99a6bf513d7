"""Export the graph as CSV files for Neo4j's bulk importer, `neo4j-admin database import full`.

Each kind of entity is a label and an id space. The file `import.args` has the importer's arguments.
"""

from pathlib import Path

import duckdb

from oag.graph.export.flat import copy_to_file
from oag.graph.lake.layout import Json
from oag.graph.schema.declaration import Table
from oag.graph.schema.entities import ENTITY_KINDS
from oag.graph.schema.metrics import AUTHOR_METRICS, FAMILIES
from oag.progress import step

ARGUMENTS_FILE = "import.args"
ARRAY_DELIMITER = 0x1F
"""ASCII's unit separator. The importer cannot escape its delimiter, and its default `;` occurs in keywords."""
TYPES = {
    "VARCHAR": "string", "INTEGER": "int", "BIGINT": "long", "DOUBLE": "double", "BOOLEAN": "boolean", "DATE": "date",
}  # fmt: skip
"""The importer's name for each of DuckDB's types."""
NODES = {name.title(): kind.table for name, kind in ENTITY_KINDS.items()} | {"Family": FAMILIES}
"""The table of each label."""
_INSTITUTIONS = "(SELECT paper_id, author_id, unnest(affiliation_ids) AS affiliation_id FROM kept_authorships)"
RELATIONSHIPS = {
    ("Author", "WROTE", "Paper"): "SELECT author_id, * EXCLUDE (author_id) FROM kept_authorships",
    ("Author", "AFFILIATED_WITH", "Affiliation"): f"SELECT DISTINCT author_id, affiliation_id FROM {_INSTITUTIONS}",
    ("Paper", "WRITTEN_AT", "Affiliation"): f"SELECT DISTINCT paper_id, affiliation_id FROM {_INSTITUTIONS}",
    ("Paper", "CITES", "Paper"): "FROM kept_citations",
    ("Paper", "CORRECTS", "Paper"): "FROM kept_errata",
    ("Paper", "VERSION_OF", "Family"): "SELECT paper_id, family_id FROM kept_papers",
    ("Family", "HAS_MAIN_VERSION", "Paper"): "SELECT family_id, paper_id FROM kept_families WHERE paper_id NOTNULL",
    ("Paper", "PUBLISHED_IN", "Venue"): "SELECT paper_id, venue_id FROM kept_papers WHERE venue_id NOTNULL",
    ("Paper", "HAS_FIELD", "Field"): "FROM kept_paper_fields",
    ("Paper", "FUNDED_BY", "Funder"): "FROM kept_paper_funders",
    ("Field", "PART_OF", "Field"): "FROM kept_field_parents",
    ("Venue", "PART_OF", "Venue"): "SELECT venue_id, parent_id FROM kept_venues WHERE parent_id NOTNULL",
    ("Affiliation", "PART_OF", "Affiliation"): "FROM kept_affiliation_parents",
}
"""The query for each type of relationship. Its columns are the start's id, the end's id, and then any properties."""


def write_neo4j(db: duckdb.DuckDBPyConnection, folder: Path) -> Json:
    """Write a file for each label and each type of relationship, and return their row counts for the manifest."""
    inputs = [
        (f"--nodes={label}", f"{label}.csv", _nodes_sql(table), [f"{table.key[0]}:ID({label})"])
        for label, table in NODES.items()
    ] + [
        (f"--relationships={name}", f"{start}_{name}_{end}.csv", query, [f":START_ID({start})", f":END_ID({end})"])
        for (start, name, end), query in RELATIONSHIPS.items()
    ]
    files, arguments = {}, ["--id-type=integer", f"--array-delimiter=U+{ARRAY_DELIMITER:04X}"]
    for flag, file, query, id_headings in inputs:
        with step(file):
            files[file] = _write_csv(db, query, id_headings, folder / file)
        arguments.append(f"{flag}={file}")
    if any(_has_multiline_text(folder / file, rows) for file, rows in files.items()):
        arguments.insert(0, "--multiline-fields=true")  # It slows the import, so it is given only when needed.
    (folder / ARGUMENTS_FILE).write_text("\n".join([*arguments, ""]), encoding="utf-8")
    return {"files": files}


def _nodes_sql(table: Table) -> str:
    """Return a query for the nodes of a table, with the id first. An author has the author's metrics too."""
    metrics = f" LEFT JOIN kept_{AUTHOR_METRICS.name} USING (author_id)" if table.key == AUTHOR_METRICS.key else ""
    return f"FROM kept_{table.name}{metrics}"


def _write_csv(db: duckdb.DuckDBPyConnection, query: str, id_headings: list[str], file: Path) -> int:
    """Write a query's rows under the importer's headings, and return their number. The first columns are ids."""
    relation = db.sql(query)
    cells = [f'{name} AS "{heading}"' for name, heading in zip(relation.columns, id_headings, strict=False)]
    texts = []
    for name, sql_type in list(zip(relation.columns, map(str, relation.types), strict=True))[len(id_headings) :]:
        element_type, brackets, _ = sql_type.partition("[]")
        heading, value = f'"{name}:{TYPES[element_type]}{brackets}"', f'"{name}"'
        if brackets:
            elements = f"[replace(element::TEXT, chr({ARRAY_DELIMITER}), ' ') FOR element IN {value}]"
            value = f"nullif(array_to_string({elements}, chr({ARRAY_DELIMITER})), '')"
        cells.append(f"{value} AS {heading}")
        if brackets or element_type == "VARCHAR":
            texts.append(heading)
    # The importer trims a text that is not quoted. A null is never quoted, and gives no property.
    options = "FORMAT csv, HEADER" + (f", FORCE_QUOTE ({', '.join(texts)})" if texts else "")
    order = "1" if len(id_headings) == 1 else "ALL"  # Two nodes may have several relationships.
    return copy_to_file(db, f"SELECT {', '.join(cells)} FROM ({query}) ORDER BY {order}", file, options)


def _has_multiline_text(file: Path, rows: int) -> bool:
    """Return whether a CSV file has more line breaks than its header and rows account for."""
    with file.open("rb") as content:
        blocks = iter(lambda: content.read(2**24), b"")
        return sum(block.count(b"\n") + block.count(b"\r") for block in blocks) > rows + 1
