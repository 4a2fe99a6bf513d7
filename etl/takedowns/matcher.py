"""The kernel that finds the subjects of takedowns in a batch of records, and takes them out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oag.etl.corrections.fingerprint import Fingerprint, Trait
from oag.etl.corrections.lines import Correction
from oag.etl.kernels.arrays import Array
from oag.etl.kernels.columns import concat, flat
from oag.etl.link.papers.titles import read_titles
from oag.etl.mentions import tagged_mentions
from oag.etl.normalize.folding import fold, key
from oag.etl.normalize.names import parse_name
from oag.etl.takedowns import exact, papers, people
from oag.etl.takedowns.records import IDENTIFIERS, Match, Record, Row, Title, squeezed
from oag.graph.schema.tables import INT, LONG, TEXT

MATCHES = pa.schema(
    [
        ("takedown", INT),  # Its place among the matcher's lines.
        *(("source", TEXT), ("source_id", TEXT), ("position", INT)),
        *(("is_removed", pa.bool_()), ("is_exempt", pa.bool_())),
        ("learnt", pa.list_(LONG)),  # Digests that the fingerprint lacks.
        ("members", pa.list_(TEXT)),  # The registry's names for the mentions that go.
        ("label", TEXT),  # The title or the name.
        ("id", LONG),  # In a snapshot's records, our id of the paper or the author.
    ]
)
Rule = Callable[[Fingerprint, Record], Iterator[Match]]
RULES: dict[tuple[str, str], Rule] = {
    ("remove", "paper"): papers.matches,
    ("remove", "author"): people.matches,
    ("drop", "paper"): exact.record_matches,
    ("drop", "author"): exact.mention_matches,
    **{(action, "venue"): exact.venue_matches for action in ("remove", "drop")},
    **{(action, "affiliation"): exact.affiliation_matches for action in ("remove", "drop")},
}
LOOKALIKE_RULES = RULES | {("remove", "paper"): papers.lookalikes, ("remove", "author"): people.lookalikes}
Column = tuple[Array, pa.Array, Callable[[Any], Iterable[object]]]
"""The row of each value, the values, and the blocking keys of a value."""


class Matcher:
    def __init__(self, lines: Sequence[Correction], rules: dict[tuple[str, str], Rule] = RULES) -> None:
        self.kinds = [line.kind for line in lines]
        self.rules = [rules[line.action, line.kind] for line in lines]
        self.fingerprints = [line.fingerprint or Fingerprint() for line in lines]

    @cached_property
    def _index(self) -> dict[int, list[int]]:
        index = defaultdict(list)
        for number, known in enumerate(self.fingerprints):
            for digest in (*known.digests, *(key(Trait.BLOCKING_KEY, one) for one in known.ids)):
                index[digest].append(number)
        return index

    def matches(self, records: pa.Table) -> pa.Table:
        """As `MATCHES`."""
        found = list(self._found(records))
        rows = sorted({row for row, _, _, match in found if match.is_removed})
        members = _members(records.take(pa.array(rows, LONG)), rows)
        described = []
        for row, record, number, match in found:
            mention = next((one.row for one in record.byline if one.position == match.position), None)
            gone = [one.position for one in record.byline if match.position in (None, one.position)]
            has_members = match.is_removed and self.kinds[number] in ("paper", "author")
            described.append(
                {"takedown": number, "source": record.row["source"], "source_id": record.row["source_id"]}
                | {"position": match.position, "is_removed": match.is_removed, "is_exempt": match.is_exempt}
                | {"learnt": list(match.learnt - self.fingerprints[number].digests)}
                | {"members": [members[row, position] for position in gone if has_members]}
                | {"label": mention["name"] if mention else record.row["title"]}
                | {"id": mention.get("author_id") if mention else record.row.get("paper_id")}
            )
        return pa.Table.from_pylist(described, MATCHES)

    def without(self, records: pa.Table) -> pa.Table:
        """The records, less all that is taken down. The other names in a byline keep their positions."""
        changed: dict[int, Row | None] = {}
        for row, record, number, match in self._found(records):
            if match.is_removed and (left := changed.get(row, record.row)):
                changed[row] = self._less(left, number, match)
        if not changed:
            return records
        rewritten = pa.Table.from_pylist(list(filter(None, changed.values())), records.schema)
        return pa.concat_tables([records.filter(~np.isin(np.arange(len(records)), list(changed))), rewritten])

    def _less(self, row: Row, number: int, match: Match) -> Row | None:
        kind, authors = self.kinds[number], row["authors"] or []
        if kind == "paper":
            return None
        if kind == "venue":
            return row | {"venue": None}
        known = self.fingerprints[number]
        if kind == "author":
            others = [_without_quoting_addresses(known, one) for one in authors if one["position"] != match.position]
            return row | {"authors": others or None}
        return row | {"authors": [exact.unaffiliated(known, row["source"], one) for one in authors] or None}

    def _found(self, records: pa.Table) -> Iterator[tuple[int, Record, int, Match]]:
        if not len(records):
            return
        columns = {name: records[name].combine_chunks() for name in records.column_names}
        titles = read_titles(columns["title"])._asdict()
        titles = pa.table({name: titles[name] for name in Title._fields})
        candidates = self._candidates(_blocked_columns(columns, titles, set(self.kinds)))
        rows = pa.array(sorted(candidates), LONG)
        chosen = zip(rows.to_pylist(), records.take(rows).to_pylist(), titles.take(rows).to_pylist(), strict=True)
        for row, values, title in chosen:
            record = Record(values, Title(**title))
            for number in sorted(candidates[row]):
                for match in self.rules[number](self.fingerprints[number], record):
                    yield row, record, number, match

    def _candidates(self, columns: Iterable[Column]) -> dict[int, set[int]]:
        """For each row, the takedowns with which it shares a blocking key."""
        candidates: dict[int, set[int]] = defaultdict(set)
        for rows, values, keys_of in columns:
            coded = values.drop_null().dictionary_encode()
            rows, codes = rows[values.is_valid().to_numpy(zero_copy_only=False)], coded.indices.to_numpy()
            numbers = [
                [number for one in keys_of(value) for number in self._index.get(key(Trait.BLOCKING_KEY, one), ())]
                for value in coded.dictionary.to_pylist()
            ]
            for at in np.flatnonzero(np.array(list(map(bool, numbers)), bool)[codes]):
                candidates[int(rows[at])].update(numbers[codes[at]])
        return candidates


def _without_quoting_addresses(known: Fingerprint, author: Row) -> Row:
    """One printed affiliation may name the whole byline, as in `A. Tamm and B. Li are with…`."""
    places = author["affiliations"] or ()
    return author | {
        "affiliations": [one for one in places if not people.prints_name(known, one["printed"] or "")] or None
    }


def _blocked_columns(records: dict[str, pa.Array], titles: pa.Table, kinds: set[str]) -> Iterator[Column]:
    source, every = records["source"], np.arange(len(titles))
    signed, authors = flat(records["authors"])
    yield every, concat(source, ":", records["source_id"]), _itself
    if "paper_id" in records:
        yield every, records["paper_id"], _itself
        yield signed, authors.field("author_id"), _itself
    if kinds & {"paper", "author"}:
        yield *flat(records["same_as"]), _itself
        yield from ((every, concat(f"{scheme}:", records[name]), _itself) for name, scheme in IDENTIFIERS.items())
        for name in ("words", "bare", "head"):
            yield every, titles[name].combine_chunks(), lambda words: {squeezed(words), *papers.title_keys(words)}
    if "author" in kinds:
        stating, stated = flat(authors.field("same_as"))
        yield signed, authors.field("name"), lambda name: people.name_keys(parse_name(name))
        yield signed, concat(source.take(signed), ":", authors.field("source_id")), _itself
        yield signed, concat("orcid:", authors.field("orcid")), _itself
        yield signed[stating], stated, _itself
    if "venue" in kinds:
        yield every, concat(source, ":", pc.struct_field(records["venue"], "source_id")), _itself
        yield every, pc.struct_field(records["venue"], "name"), _folded
    if "affiliation" in kinds:
        placed, places = flat(authors.field("affiliations"))
        employed, employers = flat(authors.field("profile_affiliations"))
        yield signed[placed], concat(source.take(signed[placed]), ":", places.field("source_id")), _itself
        yield signed[placed], concat("ror:", places.field("ror")), _itself
        yield from ((signed[placed], places.field(name), _folded) for name in ("printed", "name"))
        yield signed[employed], employers, _folded


def _itself(value: object) -> list[object]:
    return [value]


def _folded(text: str) -> list[str]:
    return [fold(text)]


def _members(records: pa.Table, rows: list[int]) -> dict[tuple[int, int], str]:
    """The registry's name for each mention, by its row and position."""
    if not rows:
        return {}
    numbered = records.select(["source", "source_id", "authors"]).append_column("record", pa.array(rows, LONG))
    tagged = tagged_mentions(numbered).select(["record", "position", "member"])
    return {(row, position): member for row, position, member in zip(*tagged.to_pydict().values(), strict=True)}
