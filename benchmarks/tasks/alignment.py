"""Entity alignment: are two names one venue, one institution or one paper?"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow as pa
from pydantic import BaseModel, Field

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json
from oag.benchmarks.reading import Flag, Number, Row, is_json, lines, objects, parsed, shaped, table
from oag.benchmarks.sets import SPLITS, Set, lot
from oag.benchmarks.task import Data, Parts, Task, Written, dealt
from oag.benchmarks.tasks.common.negatives import Match, swaps
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, area_under_curve, pooled

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

Pair = tuple[str, str, bool]
_MATCHES = f"""
    SELECT name, entity, canonical FROM (
        SELECT min(name) AS name, min(entity) AS entity, min(canonical) AS canonical FROM @aliases
        GROUP BY {sql.bare("name")} HAVING count(DISTINCT entity) = 1
    ) WHERE {sql.bare("name")} <> {sql.bare("canonical")} ORDER BY {sql.lot("name")} LIMIT @some"""


class Labelled(BaseModel):
    original_affiliation: str
    labels: str
    split: str


def numbered(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Ids that follow from the pairs' text, since the official order gives the labels away."""
    seen: Counter[tuple[str, str]] = Counter()
    for pair in pairs:
        seen[pair] += 1
        yield lot(0, *pair, seen[pair]).hex()[:16]


def pair_rows(pairs: Iterable[Pair]) -> list[Row]:
    ordered = sorted(pairs, key=lambda pair: lot(0, *pair))  # Else a repeat's number would follow the file's order.
    ids = numbered(pair[:2] for pair in ordered)
    return [{"id": key, "left": a, "right": b, "match": match} for key, (a, b, match) in zip(ids, ordered, strict=True)]


class Alignment(Task):
    title, metric, unit = "Entity alignment", "f1", "pair"
    inputs = pa.schema([("id", TEXT), ("left", TEXT), ("right", TEXT)])
    answers = pa.schema([("match", pa.bool_())])
    prediction = Annotated[Number, Field(ge=0, le=1)]
    kind: str
    """As the official files' names have it."""

    @property
    def sides(self) -> tuple[str, str]:
        return f"{self.kind}1", f"{self.kind}2"

    def official(self, files: Files) -> dict[str, list[Row]]:
        def read(text: str) -> Pair:
            pair = shaped(parsed(text), Row)
            return shaped((*map(pair.get, self.sides), pair.get("label")), tuple[str, str, Flag])

        parts = files.parts(self.kind + r"_alignment_{}_pairs\.json")
        return {split: pair_rows(files.each(file, objects(file), read)) for split, file in parts.items()}

    def read(self, files: Files) -> Data | None:
        if splits := self.official(files):
            return Data(splits)
        parts = {} if files.every(r".*_alignment_.*_pairs\.json") else files.parts(r"{}\.txt")
        splits = {split: pair_rows(files.each(file, lines(file), _of_ditto)) for split, file in parts.items()}
        return Data(splits) if splits else None

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            pairs = [
                dict(zip(self.sides, self.written(row), strict=True)) | {"label": int(row["match"])} for row in rows
            ]
            yield f"{self.kind}_alignment_{split}_pairs.json", as_json(pairs)

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """A table of ids and scores, or the official pairs with a score or a label of one's own."""
        score = {"score": "prediction pred probability prob ~match ~label", "left?": "", "right?": ""}
        if not is_json(file) or f'"{self.sides[0]}"' not in next(objects(file), (0, ""))[1]:
            return [(str(row["id"]), row["score"]) for _, row in table(file, {"id": "pair pair_id"} | score)]
        given = [row for _, row in table(file, dict.fromkeys(self.sides, "") | score)]
        pairs, ids = [(row[self.sides[0]], row[self.sides[1]]) for row in given], defaultdict(list)
        for row in rows:
            ids[tuple(map(str.strip, self.written(row)))].append(row["id"])
        keys = (ids[pair].pop() if ids.get(pair) else key for pair, key in zip(pairs, numbered(pairs), strict=True))
        return list(zip(keys, (row["score"] for row in given), strict=True))

    def written(self, row: Row) -> tuple[str, str]:
        """The two sides, as an export has them."""
        return row["left"], row["right"]

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "id,score\n" + "".join(f"{row['id']},{one!r}\n" for row, one in zip(rows, predictions, strict=True))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        true, found = [row["match"] for row in rows], [score > 0.5 for score in predictions]
        counts = pooled([a and b for a, b in zip(true, found, strict=True)], found, true)
        return {"f1": counts.pop("f1"), "auc": area_under_curve(predictions, true), **counts}

    def group(self, row: Row) -> object:
        return row["left"]


def _of_ditto(line: str) -> Pair:
    """A record's values, between bars. The `keyword` column is computed from the pair, and is left out."""
    *records, label = shaped(line.split("\t"), tuple[str, str, Flag])
    left, right = (
        " | ".join(
            value.strip()
            for name, value in re.findall(r"COL (\S+) VAL(.*?)(?=COL \S+ VAL|$)", one)
            if name != "keyword"
        )
        or one.strip()
        for one in records
    )
    return left, right, label


def _paired(shop: "Workshop", aliases: str, lack: str, labels: str) -> Data:
    shop.step("aliases", aliases)
    shop.need("aliases", lack)
    seed, rows = shop.settings.seed, shop.table(_MATCHES).to_pylist()
    matches = sorted(Match(row["name"], row["canonical"], (row["entity"], fold(row["canonical"]))) for row in rows)
    fifth = len(entities := {one.right for one in matches}) // 5
    sizes = {"valid": fifth * (fifth > 1), "test": max(2, fifth)}  # A split of one entity would have no negative.
    split_of = dealt(entities, {"train": max(0, len(entities) - sum(sizes.values())), **sizes}, seed)
    return Data(
        {split: _swapped([one for one in matches if split_of[one.right] == split], seed) for split in SPLITS}, labels
    )


def _swapped(matches: list[Match], seed: int) -> list[Row]:
    order = sorted(matches, key=lambda one: lot(seed, one.left))
    return pair_rows((order[a].left, order[b].right, is_one) for a, b, is_one in swaps(order))


class Venues(Alignment):
    name, kind = "venue-alignment", "venue"
    files = "venue_alignment_{train,test}_pairs.json, or Ditto's {train,valid,test}.txt"

    def build(self, shop: "Workshop") -> Data:
        aliases = """
            WITH placed AS (SELECT source, doi, venue.* FROM @records WHERE venue IS NOT NULL), entities AS (
                SELECT source, source_id, mode(name, true) AS canonical, max(issn) AS issn FROM placed
                SEMI JOIN (
                    SELECT source FROM placed WHERE source_id IS NOT NULL GROUP BY 1 ORDER BY count(doi) DESC, 1 LIMIT 1
                ) USING (source) WHERE source_id IS NOT NULL GROUP BY 1, 2
            ), proven AS (
                SELECT b.name, a.source_id AS entity, canonical, count(*) AS papers,
                    sum(count(*)) OVER (PARTITION BY b.name) AS all_papers
                FROM (
                    SELECT source, doi, min(source_id) AS source_id FROM placed GROUP BY 1, 2 HAVING count(*) = 1
                ) a JOIN entities USING (source, source_id) JOIN placed b ON a.doi = b.doi AND a.source <> b.source
                GROUP BY 1, 2, 3
            )
            SELECT name, entity, canonical FROM proven WHERE papers >= 2 AND papers >= 0.8 * all_papers
            UNION SELECT name, e.source_id, canonical FROM placed JOIN entities e USING (issn)"""
        labels = "derived: two names are one venue if they share an ISSN, or their papers share DOIs"
        return _paired(shop, aliases, "no ISSN or DOI ties two names of one venue", labels)


class Affiliations(Alignment):
    name, kind = "affiliation-alignment", "aff"
    files = "aff_alignment_{train,test}_pairs.json, Ditto's {train,valid,test}.txt, or S2AFF's annotations"

    def read(self, files: Files) -> Data | None:
        if (file := files.find(r"gold_affiliation_annotations\.csv")) is None:
            return super().read(files)
        by_split: dict[str, dict[str, set[str]]] = defaultdict(dict)
        for one in files.rows(file, dict.fromkeys(Labelled.model_fields, ""), Labelled):
            split = {"val": "valid", "dev": "valid"}.get(one.split.lower(), one.split.lower())
            known = set(re.findall(r"ror\.org/(\w+)", one.labels))
            files.count(
                "strings without a ROR id or a split",
                not (is_used := bool(known) and split in SPLITS),
            )
            if is_used:
                by_split[split][one.original_affiliation] = known
        splits = {
            split: _swapped(list(_by_ror(strings, files.seed)), files.seed) for split, strings in by_split.items()
        }
        return Data(splits, "derived: two strings match if S2AFF's annotators gave them one ROR id")

    def build(self, shop: "Workshop") -> Data:
        aliases = """
            WITH said AS (
                SELECT IF(o.ror IS NULL, source, 'ror') AS system, coalesce(o.ror, o.source_id) AS entity, o.printed,
                    o.name
                FROM @records LATERAL VIEW explode(authors) AS a LATERAL VIEW explode(a.affiliations) AS o
                WHERE coalesce(o.ror, o.source_id) IS NOT NULL AND o.name IS NOT NULL
            ), one AS (
                SELECT * FROM said
                SEMI JOIN (SELECT system FROM said GROUP BY 1 ORDER BY count(printed) DESC, 1 LIMIT 1) USING (system)
            )
            SELECT DISTINCT printed AS name, entity, canonical
            FROM one JOIN (SELECT entity, mode(name, true) AS canonical FROM one GROUP BY 1) USING (entity)
            WHERE printed <> canonical"""
        labels = "derived: a printed string matches the institution whose id its source gave it"
        return _paired(shop, aliases, "no source resolves a printed affiliation to an id with another name", labels)


def _by_ror(strings: dict[str, set[str]], seed: int) -> Iterator[Match]:
    """Each string is used once."""
    waiting: dict[str, str] = {}
    for one in sorted(strings, key=lambda one: lot(seed, one)):
        if (other := waiting.pop(key := min(strings[one]), None)) is None:
            waiting[key] = one
        else:
            yield Match(other, one, strings[one] | strings[other])


class Papers(Alignment):
    name, kind = "paper-alignment", "paper"
    files = "Ditto's {train,valid,test}.txt"
