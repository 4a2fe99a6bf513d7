"""The table that says which snapshot a file is, and what it was made from."""

import pyarrow as pa

from oag.graph.lake.layout import Json
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import LONG, TEXT

ABOUT = Table(
    "about",
    "Start here: which snapshot this is, with a row for each source. The table guide lists all that the file offers.",
    ("source",),
    (
        Column("snapshot", TEXT, "The snapshot's name."),
        Column("published", TEXT, "When it was published, in ISO 8601."),
        Column("parent", TEXT, "The snapshot whose ids it keeps."),
        Column("oag_version", TEXT, "The release that published it."),
        Column("source", TEXT, "A source, as in paper_sources."),
        Column("records", LONG, "Records of papers that were read from it."),
        Column("files", pa.list_(TEXT), "The first hundred of its files."),
        Column("licence", TEXT, "The terms on which that source issues its dumps. Check them before you pass data on."),
    ),
)
FILES_LISTED = 100
LICENCES = {
    "mag": "ODC-By 1.0: credit the Microsoft Academic Graph",
    "aminer": "ODC-By 1.0 for the Open Academic Graph's files; AMiner's citation networks are for research",
    "dblp": "CC0 1.0",
    "openalex": "CC0 1.0",
    "crossref": "Metadata is free to reuse; abstracts may be under their publishers' copyright",
    "pubmed": "The National Library of Medicine's terms; abstracts may be under their publishers' copyright",
    "arxiv": "CC0 1.0 for metadata",
    "ror": "CC0 1.0; its places are from GeoNames, CC BY 4.0",
}


def about(name: str, manifest: Json) -> pa.Table:
    snapshot = {"snapshot": name, **{key: manifest.get(key) for key in ("published", "parent", "oag_version")}}
    rows = [
        snapshot
        | {
            "source": source,
            "records": account["records"],
            "files": sorted({file["file"] for file in account["files"]})[:FILES_LISTED],
            "licence": LICENCES.get(source, "Those of whoever made the files"),
        }
        for source, account in sorted(manifest.get("ingest", {}).get("sources", {}).items())
    ]
    return pa.Table.from_pylist(rows or [snapshot], ABOUT.arrow)
