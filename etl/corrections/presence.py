"""Check which of the things that corrections name are in the parsed records."""

from collections.abc import Collection, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.corrections.lines import KindAndSide
from oag.etl.kernels.columns import concat_texts, flatten_lists
from oag.etl.normalize.text_columns import fold_column
from oag.etl.records import Records
from oag.graph.schema.tables import TEXT
from oag.graph.spark.kernels import map_batches

_COLUMNS = {
    "paper": (),
    "author": ("authors.position", "authors.source_id", "authors.orcid"),
    "venue": ("venue.source_id", "venue.name"),
    "affiliation": ("authors.affiliations",),
}
"""The columns of a record that can name each kind, in addition to the record's own id."""
_PRESENT_SIDES = pa.schema([("kind", TEXT), ("side", TEXT)])


def sides_in_records(records: Records, sides: Collection[KindAndSide]) -> set[KindAndSide]:
    """Return those of the corrections' (kind, id or name) pairs that name something in at least one record."""
    if not sides:
        return set()
    kinds = {kind for kind, _ in sides}
    wanted = {kind: [str(side.folded) for other, side in sides if other == kind] for kind in kinds}
    columns = records.select("source", "source_id", *(column for kind in wanted for column in _COLUMNS[kind]))
    rows = map_batches(columns, partial(_find_sides, wanted), _PRESENT_SIDES).distinct().toArrow().to_pylist()
    present = {(row["kind"], row["side"]) for row in rows}
    return {(kind, side) for kind, side in sides if (kind, str(side.folded)) in present}


def _find_sides(wanted: dict[str, list[str]], records: pa.Table) -> pa.Table:
    """Return `kind, side` for each wanted id or name, such as `mag:1234` or `text:acl`, that occurs in the records."""
    rows = []
    for kind, sides in wanted.items():
        for texts in _side_texts(kind, records):
            distinct = texts.drop_null().unique()
            present = set(distinct.filter(pc.is_in(distinct, pa.array(sides))).to_pylist())
            if kind == "affiliation":  # A line may name one of the institutions in a longer address.
                parts = (side for side in sides if side.startswith("text:"))
                present |= {
                    part for part in parts if pc.match_substring(distinct, part.removeprefix("text:")).true_count
                }
            rows += [{"kind": kind, "side": side} for side in present]
    return pa.Table.from_pylist(rows, _PRESENT_SIDES)


def _side_texts(kind: str, records: pa.Table) -> Iterator[pa.Array]:
    """Yield arrays of every id and name of this kind in the records, written as in a correction: `mag:1234#2`."""
    source, source_id = (records[name].combine_chunks() for name in ("source", "source_id"))
    if kind == "paper":
        yield concat_texts(source, ":", source_id)
    elif kind == "venue":
        venue = records["venue"].combine_chunks()
        yield concat_texts(source, ":", pc.struct_field(venue, "source_id"))
        yield concat_texts("text:", fold_column(pc.struct_field(venue, "name").fill_null("")))
    elif kind == "author":
        rows, authors = flatten_lists(records["authors"])
        yield concat_texts(source.take(rows), ":", source_id.take(rows), "#", authors.field("position").cast(TEXT))
        yield concat_texts(source.take(rows), ":", authors.field("source_id"))
        yield concat_texts("orcid:", authors.field("orcid"))
    else:
        rows, authors = flatten_lists(records["authors"])
        author_rows, affiliations = flatten_lists(authors.field("affiliations"))
        yield concat_texts(source.take(rows[author_rows]), ":", affiliations.field("source_id"))
        yield concat_texts("ror:", affiliations.field("ror"))
        for column in ("printed", "name"):
            yield concat_texts("text:", fold_column(affiliations.field(column).fill_null("")))
