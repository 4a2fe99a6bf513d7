"""The table `about` of `oag.duckdb`, which says which snapshot the file is, and what it was built from."""

import pyarrow as pa

from oag.graph.lake.layout import Json
from oag.graph.schema.declaration import Column, Table
from oag.graph.schema.tables import LONG, TEXT

ABOUT = Table(
    "about",
    "Start here: which snapshot this is, with a row for each source. The table `guide` lists everything in the file.",
    ("source",),
    (
        Column("snapshot", TEXT, "The snapshot's name."),
        Column("published", TEXT, "When it was published, in ISO 8601."),
        Column("parent", TEXT, "The parent snapshot, whose ids it keeps."),
        Column("oag_version", TEXT, "The version of oag that published it."),
        Column("source", TEXT, "A source, as in paper_sources."),
        Column("records", LONG, "The number of paper records that were read from the source."),
        Column("files", pa.list_(TEXT), "The names of the source's files, up to a hundred."),
        Column("licence", TEXT, "The licence of the source's dumps. Check it before you share the data."),
    ),
)
MAX_FILES_LISTED = 100
LICENCES = {
    "mag": "ODC-By 1.0: credit the Microsoft Academic Graph",
    "aminer": "ODC-By 1.0 for the Open Academic Graph's files; AMiner's citation networks are for research",
    "dblp": "CC0 1.0",
    "openalex": "CC0 1.0",
    "crossref": "Metadata is free to reuse; abstracts may be under their publishers' copyright",
    "pubmed": "The National Library of Medicine's terms; abstracts may be under their publishers' copyright",
    "arxiv": "CC0 1.0 for metadata",
    "ror": "CC0 1.0; its locations are from GeoNames, CC BY 4.0",
}


def about_rows(name: str, manifest: Json) -> pa.Table:
    """Return the rows of `about`, from the name and the manifest of a snapshot."""
    snapshot = {"snapshot": name, **{key: manifest.get(key) for key in ("published", "parent", "oag_version")}}
    rows = []
    for source, dump in sorted(manifest.get("ingest", {}).get("sources", {}).items()):
        files = sorted({file["file"] for file in dump["files"]})[:MAX_FILES_LISTED]
        licence = LICENCES.get(source, "The terms set by whoever made the files")
        rows.append(snapshot | {"source": source, "records": dump["records"], "files": files, "licence": licence})
    return pa.Table.from_pylist(rows or [snapshot], ABOUT.arrow)
