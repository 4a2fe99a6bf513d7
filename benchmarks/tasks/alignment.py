"""Entity alignment: do two names mean the same venue, institution or paper?

A row is a pair, whose two *sides* are `left` and `right`. A prediction is a score, and a score above 0.5 is a match.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BaseModel, Field

from oag.benchmarks.builder import sql
from oag.benchmarks.builder.context import BuildContext
from oag.benchmarks.files import InputFiles, as_json, first_record_has
from oag.benchmarks.reading import Flag, Number, Row, is_json, read_table_rows, validate_as
from oag.benchmarks.sampling import assign_splits, hash_shuffle, hashed_id, seeded_hash
from oag.benchmarks.sets import SPLITS, BenchmarkSet, Splits
from oag.benchmarks.task import Metrics, Submission, Task, TaskData, TextFiles
from oag.benchmarks.tasks.common.negatives import Match, pairs_with_negatives
from oag.etl.normalize.folding import fold
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import area_under_curve, micro_f1_scores

Pair = tuple[str, str, bool]
"""The left side, the right side, and whether they match."""

# A sample of the aliases that mean only one entity, and differ from its canonical name in their letters or digits.
_MATCHES = f"""
    SELECT name, entity, canonical FROM (
        SELECT min(name) AS name, min(entity) AS entity, min(canonical) AS canonical FROM @aliases
        GROUP BY {sql.alphanumeric("name")} HAVING count(DISTINCT entity) = 1
    ) WHERE {sql.alphanumeric("name")} <> {sql.alphanumeric("canonical")}
    ORDER BY {sql.random_key("name")} LIMIT @rows_div4"""

# The entities are the venue ids of the source with the most DOIs. A name is an alias of an entity if it has the
# entity's ISSN, or if another source uses it for at least two of the entity's papers and seldom for other entities'.
_VENUE_ALIASES = """
    WITH raw AS (SELECT source, doi, venue.* FROM @records WHERE venue IS NOT NULL), entities AS (
        SELECT source, source_id, mode(name, true) AS canonical, max(issn) AS issn FROM raw
        SEMI JOIN (
            SELECT source FROM raw WHERE source_id IS NOT NULL GROUP BY 1 ORDER BY count(doi) DESC, 1 LIMIT 1
        ) USING (source) WHERE source_id IS NOT NULL GROUP BY 1, 2
    ), by_doi AS (
        SELECT b.name, a.source_id AS entity, canonical, count(*) AS papers,
            sum(count(*)) OVER (PARTITION BY b.name) AS all_papers
        FROM (SELECT source, doi, min(source_id) AS source_id FROM raw GROUP BY 1, 2 HAVING count(*) = 1) a
        JOIN entities USING (source, source_id) JOIN raw b ON a.doi = b.doi AND a.source <> b.source GROUP BY 1, 2, 3
    )
    SELECT name, entity, canonical FROM by_doi WHERE papers >= 2 AND papers >= 0.8 * all_papers
    UNION SELECT name, e.source_id, canonical FROM raw JOIN entities e USING (issn)"""

# Raw affiliation strings with the institution id that their source gave them. Only one system of ids is used (ROR's
# or one source's own): the one with the most raw strings.
_AFFILIATION_ALIASES = """
    WITH raw AS (
        SELECT IF(o.ror IS NULL, source, 'ror') AS system, coalesce(o.ror, o.source_id) AS entity, o.printed, o.name
        FROM @records LATERAL VIEW explode(authors) AS a LATERAL VIEW explode(a.affiliations) AS o
        WHERE coalesce(o.ror, o.source_id) IS NOT NULL AND o.name IS NOT NULL
    ), main AS (
        SELECT * FROM raw
        SEMI JOIN (SELECT system FROM raw GROUP BY 1 ORDER BY count(printed) DESC, 1 LIMIT 1) USING (system)
    )
    SELECT DISTINCT printed AS name, entity, canonical
    FROM main JOIN (SELECT entity, mode(name, true) AS canonical FROM main GROUP BY 1) USING (entity)
    WHERE printed <> canonical"""


class S2affAnnotation(BaseModel):
    """A row of the gold annotations of S2AFF, Semantic Scholar's affiliation linker. `labels` lists ROR ids."""

    original_affiliation: str
    labels: str
    split: str


class Alignment(Task):
    """The base class of the tasks that ask whether two names are the same venue, institution, author or paper."""

    family, metric, row_noun = "Entity alignment", "f1", "pair"
    inputs = pa.schema({"id": TEXT, "left": TEXT, "right": TEXT})
    answers = pa.schema({"match": pa.bool_()})
    prediction_type = Annotated[Number, Field(ge=0, le=1)]
    kind: str
    """The kind of entity, as it is spelt in the names of the official files."""

    @property
    def side_keys(self) -> tuple[str, str]:
        """The JSON keys of the left and right names in an official pair, such as `venue1` and `venue2`."""
        return f"{self.kind}1", f"{self.kind}2"

    def official_sides(self, row: Row) -> tuple[str, str]:
        """Return the (left, right) values that stand for a pair in the official files."""
        return row["left"], row["right"]

    def read_pair_files(self, files: InputFiles) -> dict[str, list[Row]]:
        """Read each split's rows from OAG-Bench's JSON files of pairs."""

        def parse_pair(pair: Row) -> Pair:
            """Return an official JSON pair as (left, right, is_match)."""
            return validate_as((*map(pair.get, self.side_keys), pair.get("label")), tuple[str, str, Flag])

        paths = files.find_splits(self.kind + r"_alignment_{}_pairs\.json")
        return {split: _pair_rows(files.parse_objects(file, parse_pair)) for split, file in paths.items()}

    def read_official(self, files: InputFiles) -> TaskData | None:
        """Read OAG-Bench's JSON pairs or else, unless the folder has another task's pairs, Ditto's text files."""
        if splits := self.read_pair_files(files):
            return TaskData(splits)
        paths = {} if files.find_all(r".*_alignment_.*_pairs\.json") else files.find_splits(r"{}\.txt")
        splits = {split: _pair_rows(files.parse_lines(file, _parse_ditto_line)) for split, file in paths.items()}
        return TaskData(splits) if splits else None

    def export(self, benchmark: BenchmarkSet, splits: Splits) -> TextFiles:
        for split, rows in splits.items():
            sides = (dict(zip(self.side_keys, self.official_sides(row), strict=True)) for row in rows)
            pairs = [pair | {"label": int(row["match"])} for pair, row in zip(sides, rows, strict=True)]
            yield f"{self.kind}_alignment_{split}_pairs.json", as_json(pairs)

    def read_submission(self, file: Location, rows: list[Row]) -> Submission:
        """Read a table of ids and scores, or the official pairs with the submitter's own score or label."""
        headings = {"score": "prediction pred probability prob ~match ~label", "left?": "", "right?": ""}
        left, right = self.side_keys
        if not is_json(file) or not first_record_has(file, left):
            table = read_table_rows(file, {"id": "pair pair_id"} | headings)
            return [(str(row["id"]), row["score"]) for _, row in table]
        entries = [entry for _, entry in read_table_rows(file, {left: "", right: ""} | headings)]
        pairs, ids_of = [(entry[left], entry[right]) for entry in entries], defaultdict(list)
        for row in rows:
            ids_of[tuple(map(str.strip, self.official_sides(row)))].append(row["id"])
        # A pair that matches no row gets the id that it would have had, so that the error can name it.
        ids = (ids_of[pair].pop() if ids_of[pair] else key for pair, key in zip(pairs, _pair_ids(pairs), strict=True))
        return list(zip(ids, (entry["score"] for entry in entries), strict=True))

    def format_submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "id,score\n" + "".join(f"{row['id']},{score!r}\n" for row, score in zip(rows, predictions, strict=True))

    def score(self, benchmark: BenchmarkSet, rows: list[Row], predictions: list[Any]) -> Metrics:
        true, predicted = [row["match"] for row in rows], [score > 0.5 for score in predictions]
        metrics = micro_f1_scores([a and b for a, b in zip(true, predicted, strict=True)], predicted, true)
        return {"f1": metrics.pop("f1"), "auc": area_under_curve(predictions, true), **metrics}

    def group_key(self, row: Row) -> object:
        return row["left"]


class VenueAlignment(Alignment):
    """Do two names mean the same venue?"""

    name, kind = "venue-alignment", "venue"
    expected_files = "venue_alignment_{train,test}_pairs.json, or Ditto's {train,valid,test}.txt"

    def build(self, context: BuildContext) -> TaskData:
        splits = _build_pairs(context, _VENUE_ALIASES, "no ISSN or DOI connects two names of one venue")
        return TaskData(splits, "derived: two names are one venue if they share an ISSN, or their papers share DOIs")


class AffiliationAlignment(Alignment):
    """Do two affiliation strings mean the same institution?"""

    name, kind = "affiliation-alignment", "aff"
    expected_files = "aff_alignment_{train,test}_pairs.json, Ditto's {train,valid,test}.txt, or S2AFF's annotations"

    def read_official(self, files: InputFiles) -> TaskData | None:
        if (file := files.find(r"gold_affiliation_annotations\.csv")) is None:
            return super().read_official(files)
        by_split: dict[str, dict[str, set[str]]] = defaultdict(dict)
        for annotation in files.read_rows(file, S2affAnnotation):
            split = {"val": "valid", "dev": "valid"}.get(annotation.split.lower(), annotation.split.lower())
            if (ror_ids := set(re.findall(r"ror\.org/(\w+)", annotation.labels))) and split in SPLITS:
                by_split[split][annotation.original_affiliation] = ror_ids
            else:
                files.count("strings without a ROR id or a split")
        splits = {split: _with_negatives(_match_by_ror(ids, files.seed), files.seed) for split, ids in by_split.items()}
        return TaskData(splits, "derived: two strings match if S2AFF's annotators gave them one ROR id")

    def build(self, context: BuildContext) -> TaskData:
        reason = "no source gives a raw affiliation the id of an institution with a different name"
        splits = _build_pairs(context, _AFFILIATION_ALIASES, reason)
        return TaskData(splits, "derived: a raw affiliation matches the institution whose id its source gave it")


class PaperAlignment(Alignment):
    """Do two records describe the same paper? This task is not part of OAG-Bench."""

    name, kind = "paper-alignment", "paper"
    expected_files = "Ditto's {train,valid,test}.txt"


def _pair_ids(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield ids that are hashes of the pairs' texts, because the official order of the pairs reveals their labels."""
    occurrences: Counter[tuple[str, str]] = Counter()
    for pair in pairs:
        occurrences[pair] += 1
        yield hashed_id(0, *pair, occurrences[pair])


def _pair_rows(pairs: Iterable[Pair]) -> list[Row]:
    """Convert (left, right, is_match) triples to rows with ids, shuffled so that no id depends on the file's order."""
    ordered = sorted(pairs, key=lambda pair: seeded_hash(0, *pair))
    ids = _pair_ids(pair[:2] for pair in ordered)
    return [{"id": key, "left": a, "right": b, "match": match} for key, (a, b, match) in zip(ids, ordered, strict=True)]


def _parse_ditto_line(line: str) -> Pair:
    """Parse a tab-separated line of a Ditto file into (left text, right text, is_match)."""
    left, right, label = validate_as(line.split("\t"), tuple[str, str, Flag])
    return _ditto_values(left), _ditto_values(right), label


def _ditto_values(record: str) -> str:
    """Turn `COL a VAL x COL b VAL y` into `x | y`. The `keyword` column is computed from the pair, and is left out."""
    columns = re.findall(r"COL (\S+) VAL(.*?)(?=COL \S+ VAL|$)", record)
    return " | ".join(value.strip() for name, value in columns if name != "keyword") or record.strip()


def _build_pairs(context: BuildContext, aliases: str, reason_if_empty: str) -> dict[str, list[Row]]:
    """Build each split's matching and non-matching pairs of an alias and a canonical name.

    `aliases` is a query for each alias's `name`, `entity` and `canonical` name. An entity is in only one split.
    """
    context.step("aliases", aliases)
    context.require_rows("aliases", reason_if_empty)
    rows, seed = context.rows(_MATCHES), context.seed
    matches = sorted(Match(row["name"], row["canonical"], (row["entity"], fold(row["canonical"]))) for row in rows)
    entities = {match.right for match in matches}
    fifth = len(entities) // 5
    sizes = {"valid": fifth if fifth > 1 else 0, "test": max(2, fifth)}  # A split of one entity would have no negative.
    split_of = assign_splits(entities, {"train": max(0, len(entities) - sum(sizes.values())), **sizes}, seed)
    return {split: _with_negatives((m for m in matches if split_of[m.right] == split), seed) for split in SPLITS}


def _with_negatives(matches: Iterable[Match], seed: int) -> list[Row]:
    """Return the rows of some true pairs, and of as many false pairs made from them."""
    order = sorted(matches, key=lambda match: seeded_hash(seed, match.left))
    return _pair_rows((order[a].left, order[b].right, label) for a, b, label in pairs_with_negatives(order))


def _match_by_ror(ror_ids: dict[str, set[str]], seed: int) -> Iterator[Match]:
    """Pair up affiliation strings that have the same lowest ROR id, using each string at most once."""
    unpaired: dict[str, str] = {}
    for text in hash_shuffle(ror_ids, seed):
        if (partner := unpaired.pop(ror_id := min(ror_ids[text]), None)) is None:
            unpaired[ror_id] = text
        else:
            yield Match(partner, text, ror_ids[text] | ror_ids[partner])
