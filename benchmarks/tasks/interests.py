"""Scholar interests: three tags for a scholar, from their papers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any
from unicodedata import normalize

import pyarrow as pa
from pydantic import AfterValidator, BaseModel

from oag.benchmarks import sql
from oag.benchmarks.files import Files
from oag.benchmarks.reading import Id, Row, lines, objects, opened, parsed, shaped
from oag.benchmarks.sets import BLIND, Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Fault, Parts, Task, Written, listing_faults, of_listed_papers
from oag.benchmarks.tasks.common.papers import PAPERS, as_tagged, paper_of, tagged_papers
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import TEXT
from oag.metrics import Measure, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

TAGS = 3


def _plain(written: str) -> str:
    return " ".join(normalize("NFC", written).split())


Tag = Annotated[str, AfterValidator(lambda tag: _plain(tag.lower()))]
_TAGGED = r"""
    SELECT DISTINCT work, trim(regexp_replace(lower(tag), r'[\s,]+', ' ')) AS tag FROM (
        SELECT work, explode(keywords) AS tag FROM @works
        UNION ALL SELECT paper_id, name FROM @paper_fields JOIN @fields USING (field_id)
    )"""
_HELD = "SELECT DISTINCT inline(held) FROM @scholars"
_CITED = f"""
    SELECT paper_id AS citing_id, {sql.opaque("cited")} AS cited_id FROM ({_HELD}) JOIN @cites ON citing = work
    ORDER BY {sql.lot("citing", "cited")} LIMIT 10 * @many"""


def _scholars(pool: str) -> str:
    """A query for scholars with their papers of one pool. The tags too come from those papers alone."""
    own = sql.first(f"(SELECT * FROM @people WHERE {pool})", "person", sql.lot("work"), sql.MOST_PAPERS)
    return f"""
        WITH own AS ({own}), counted AS (
            SELECT person, tag, count(*) AS uses FROM own JOIN @tagged USING (work) GROUP BY 1, 2 HAVING uses > 1
        ), chosen AS (
            SELECT person, {sql.listed("tag")} AS tags
            FROM ({sql.first("counted", "person", f"uses DESC, {sql.lot('tag')}", TAGS)})
            GROUP BY 1 HAVING count(*) = {TAGS} ORDER BY {sql.lot("person")} LIMIT @some
        )
        SELECT {sql.opaque("person")} AS name, tags,
            {sql.listed(f"struct({sql.opaque('work')} AS paper_id, work)")} AS held
        FROM chosen JOIN own USING (person) GROUP BY person, tags"""


class Scholar(BaseModel):
    name: Annotated[Id, AfterValidator(_plain)]
    interests: list[Tag]
    papers: list[Id]


class Interests(Task):
    name, title, metric, unit = "interests", "Entity tagging", "hits_of_3", "name"
    inputs = pa.schema([("name", TEXT), ("papers", TEXTS)])
    answers = pa.schema([("tags", TEXTS)])
    tables = {"papers": PAPERS, "citations": pa.schema([("citing_id", TEXT), ("cited_id", TEXT)])}
    prediction = list[Tag]
    files = "training.txt, papers.txt and scholar_final.txt or task2_test_final.txt; or scholars.jsonl and papers.jsonl"
    keeps_order = True

    def read(self, files: Files) -> Data | None:
        if file := files.find(r"scholars\.jsonl"):
            scholars = sorted(files.records(file, Scholar), key=lambda one: lot(files.seed, one.name))
            file = files.needed("papers.jsonl")
            papers = list(
                files.each(file, objects(file), lambda text: paper_of(shaped(one := parsed(text), Row).get("id"), one))
            )
            rows = [{"name": one.name, "papers": one.papers, "tags": _tags(one.interests)} for one in scholars]
            return Data({WHOLE: rows}, tables={"papers": papers})
        tags: dict[str, dict[str, list[str]]] = {}
        if file := files.find(r"training\.txt"):
            tags["train"] = dict(_training(file))
        for split, name in (("valid", "scholar_valid"), ("test", "scholar_final")):
            if file := files.find(rf"{name}\.txt"):
                tags[split] = {name: _tags(own) for name, own in self.parse(file, [])}
        if "test" not in tags and (file := files.find(r"task2_test_final\.txt")):
            tags[BLIND + "test"] = {_plain(name): [] for _, name in lines(file)}
        if not tags:
            return None
        names, written, papers = {name for some in tags.values() for name in some}, defaultdict(list), []
        for paper in tagged_papers(files, files.needed("papers.txt")):
            for name in (own := names & {one["name"] for one in paper["authors"]}):
                written[name].append(paper["paper_id"])
            papers += [paper] * bool(own)
        splits = {
            split: [{"name": name, "papers": written[name], "tags": own} for name, own in some.items()]
            for split, some in tags.items()
        }
        citations = [{"citing_id": one["paper_id"], "cited_id": cited} for one in papers for cited in one["references"]]
        return Data(splits, tables={"papers": papers, "citations": citations})

    def export(self, exam: Set, parts: Parts) -> Written:
        """The official layout ties a scholar to a paper by the name in its byline, so that is where each is put."""
        signed, cited = defaultdict(list), defaultdict(list)
        for split, rows in parts.items():
            for row in rows:
                for paper in row["papers"]:
                    signed[paper].append(row["name"])
            if split == "train":
                yield "training.txt", "".join(f"{row['name']}\n{','.join(row['tags'])}\n\n" for row in rows)
            elif "tags" in rows[0]:
                yield f"scholar_{split.replace('test', 'final')}.txt", self.submission(rows, [r["tags"] for r in rows])
            if split == "test":
                yield "task2_test_final.txt", "".join(f"{row['name']}\n" for row in rows)
        for edge in exam.table("citations"):
            cited[edge["citing_id"]].append(edge["cited_id"])
        scholars = {row["name"] for rows in parts.values() for row in rows}

        def byline(paper: Row) -> list[Row]:
            others = [one for one in paper["authors"] if one["name"] not in scholars]
            return [{"name": name} for name in signed[paper["paper_id"]]] + others

        yield (
            "papers.txt",
            as_tagged(p | {"authors": byline(p), "references": cited[p["paper_id"]]} for p in exam.table("papers")),
        )

    def build(self, shop: "Workshop") -> Data:
        shop.step("tagged", _TAGGED)
        shop.step("scholars", sql.in_both_pools(_scholars))
        shop.need("scholars", "no author with a source's id has three keywords or fields that recur")
        tables = {
            "papers": shop.table(sql.papers(_HELD, keywords="NULL::array<string>")),
            "citations": shop.table(_CITED),
        }
        labels = (
            "derived: a scholar's tags are the three commonest keywords and fields of their papers, which are hidden"
        )
        splits = shop.pooled(self, "SELECT *, held.paper_id AS papers FROM @scholars")
        return Data(splits, labels, {name: of_listed_papers(table, splits) for name, table in tables.items()})

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """The contest's file may hold its other two tasks too."""
        is_ours = True
        for _, line in lines(file):
            if mark := re.fullmatch(r"\s*<(/?task\d)>\s*", line):
                is_ours = mark[1] == "task2"
            elif is_ours and line.strip():
                name, *tags = map(_plain, line.split("\t"))
                tags = tags[0].split(",") if len(tags) == 1 else tags
                if name.lower() != "authorname":
                    yield name, [tag for tag in tags if tag.strip()]

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        body = "".join("\t".join([row["name"], *tags]) + "\n" for row, tags in zip(rows, predictions, strict=True))
        return f"<task2>\n{body}</task2>\n"

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return ((kind, f"{tag} of {row['name']}") for kind, tag in listing_faults("tag", prediction, prediction))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """The code divides the hits by 3, and the paper by the number of true tags."""
        hits = [len(set(row["tags"]) & set(tags[:TAGS])) for row, tags in zip(rows, predictions, strict=True)]
        shares = [count / max(1, len(row["tags"])) for row, count in zip(rows, hits, strict=True)]
        return {"hits_of_3": mean([count / TAGS for count in hits]), "hits_of_true": mean(shares)}


def _tags(given: list[str]) -> list[str]:
    return sorted(set(shaped(given, list[Tag])) - {""})


def _training(file: Location) -> Iterator[tuple[str, list[str]]]:
    """Three lines for each scholar: the name, the tags, and one that has no letter."""
    with opened(file) as text:
        cells = [_plain(line) for line in text.read().strip().split("\n")] + ["", ""]
    for start in range(0, len(cells) - 2, 3):
        name, tags, between = cells[start : start + 3]
        if not name or any(map(str.isalnum, between)):
            raise InputError(f"{file}: the three lines of scholar {start // 3 + 1} are not a name, tags and a blank")
        yield name, _tags(tags.split(","))
