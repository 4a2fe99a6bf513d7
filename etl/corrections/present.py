"""Which of the things that corrections name are in the dumps."""

from collections.abc import Collection, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.corrections.lines import Subject
from oag.etl.kernels.columns import concat, flat
from oag.etl.normalize.text_columns import folded
from oag.graph.flows.files import Stored
from oag.graph.schema.tables import TEXT

_COLUMNS = {
    "paper": (),
    "author": ("authors.position", "authors.source_id", "authors.orcid"),
    "venue": ("venue.source_id", "venue.name"),
    "affiliation": ("authors.affiliations",),
}
_FOUND = pa.schema([("kind", TEXT), ("side", TEXT)])


def present(records: Stored, subjects: Collection[Subject]) -> set[Subject]:
    if not subjects:
        return set()
    kinds = {kind for kind, _ in subjects}
    wanted = {kind: [str(side.folded) for other, side in subjects if other == kind] for kind in kinds}
    columns = records.select("source", "source_id", *(column for kind in wanted for column in _COLUMNS[kind]))
    found = {(row["kind"], row["side"]) for row in columns.map(partial(_found, wanted), _FOUND).collect().to_pylist()}
    return {(kind, side) for kind, side in subjects if (kind, str(side.folded)) in found}


def _found(wanted: dict[str, list[str]], records: pa.Table) -> pa.Table:
    rows = []
    for kind, sides in wanted.items():
        for names in _names(kind, records):
            distinct = names.drop_null().unique()
            found = set(distinct.filter(pc.is_in(distinct, pa.array(sides))).to_pylist())
            if kind == "affiliation":  # A line may name one of the institutions in a longer address.
                parts = (side for side in sides if side.startswith("text:"))
                found |= {one for one in parts if pc.match_substring(distinct, one.removeprefix("text:")).true_count}
            rows += [{"kind": kind, "side": side} for side in found]
    return pa.Table.from_pylist(rows, _FOUND)


def _names(kind: str, records: pa.Table) -> Iterator[pa.Array]:
    source, source_id = (records[name].combine_chunks() for name in ("source", "source_id"))
    if kind == "paper":
        yield concat(source, ":", source_id)
    elif kind == "venue":
        venue = records["venue"].combine_chunks()
        yield concat(source, ":", pc.struct_field(venue, "source_id"))
        yield concat("text:", folded(pc.struct_field(venue, "name").fill_null("")))
    elif kind == "author":
        rows, authors = flat(records["authors"])
        yield concat(source.take(rows), ":", source_id.take(rows), "#", authors.field("position").cast(TEXT))
        yield concat(source.take(rows), ":", authors.field("source_id"))
        yield concat("orcid:", authors.field("orcid"))
    else:
        rows, authors = flat(records["authors"])
        signed, places = flat(authors.field("affiliations"))
        yield concat(source.take(rows[signed]), ":", places.field("source_id"))
        yield concat("ror:", places.field("ror"))
        yield from (concat("text:", folded(places.field(name).fill_null(""))) for name in ("printed", "name"))
