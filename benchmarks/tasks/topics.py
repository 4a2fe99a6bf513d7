"""Paper topics: a paper's class, from its text and its citations. As in OAG-Bench, it comes from the hidden venue."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow as pa
from pydantic import BeforeValidator

from oag.benchmarks import sql
from oag.benchmarks.files import Files, as_json_lines
from oag.benchmarks.reading import Row, at, lines, table, words
from oag.benchmarks.sets import Set
from oag.benchmarks.task import WHOLE, Data, Fault, Parts, Task, Unsupported, Written
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, LONG, TEXT
from oag.metrics import Measure, macro_f1, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

_EXAMPLES = f"""
    WITH placed AS (SELECT * FROM @venued JOIN @works USING (work) WHERE NOT is_repeat), largest AS (
        SELECT venue FROM (SELECT venue, count(*) AS papers, count_if(split = 'train') AS known FROM placed GROUP BY 1)
        WHERE papers >= @least AND known > 0 ORDER BY papers DESC, 1 LIMIT @topics
    )
    SELECT work AS paper_id, title, abstract, year, split, venue AS topic FROM placed SEMI JOIN largest USING (venue)
    ORDER BY {sql.lot("work")} LIMIT @many"""
_CITATIONS = """
    SELECT citing AS citing_id, cited AS cited_id
    FROM @cites SEMI JOIN @examples ON citing = paper_id SEMI JOIN @examples ON cited = paper_id"""


def _plain(topic: object) -> str:
    return " ".join(str(topic).split())


def _paper(written: object) -> int:
    if not (found := re.fullmatch(r"(\d{1,18})(?:\.0+)?", str(written).strip())):
        raise ValueError(f"{written!r} is not a paper_id")
    return int(found[1])


class Topics(Task):
    name, title, metric, unit = "paper-topics", "Entity tagging", "accuracy", "paper"
    inputs = pa.schema([("paper_id", LONG), ("title", TEXT), ("abstract", TEXT), ("year", INT)])
    answers = pa.schema([("topic", TEXT)])
    tables = {"citations": pa.schema([("citing_id", LONG), ("cited_id", LONG)])}
    prediction = Annotated[str | None, BeforeValidator(lambda topic: None if topic is None else _plain(topic))]
    files = "docs.txt, adjedges.txt, and labels.txt or {train,valid,test}_labels.txt"

    def read(self, files: Files) -> Data | None:
        def entries(file: Location) -> Iterable[tuple[int, str]]:
            cut = ((line, [*text.split(maxsplit=1), ""][:2]) for line, text in lines(file))
            return files.each(file, cut, lambda cells: (_paper(cells[0]), _plain(cells[1])))

        def by_paper(file: Location) -> dict[int, str]:
            found: dict[int, str] = {}
            for paper, text in entries(file):
                if found.setdefault(paper, text) != text:
                    raise InputError(f"{file}: the paper {paper} is given twice, and differs")
            return found

        parts = files.parts(r"{}_labels\.txt") or ({WHOLE: file} if (file := files.find(r"labels\.txt")) else {})
        if not parts:
            return None
        texts, splits = by_paper(files.needed("docs.txt")), {}
        for split, file in parts.items():
            labels = by_paper(file)
            splits[split] = [
                {"paper_id": p, "title": texts[p], "topic": topic}
                for p, topic in labels.items()
                if topic and p in texts
            ]
            files.count("labels that are empty or of no document", len(labels) - len(splits[split]))
        known = Counter(str(row["paper_id"]) for rows in splits.values() for row in rows)
        if twice := [paper for paper, count in known.items() if count > 1]:
            raise InputError(f"{files.folder}: {len(twice):,} papers are in two splits, such as {twice[0]}")
        links = [(a, b) for a, cited in entries(files.needed("adjedges.txt")) for b in words(cited)]
        edges = [{"citing_id": a, "cited_id": int(b)} for a, b in links if str(a) in known and b in known]
        files.count("links to papers outside the set", len(links) - len(edges))
        topics = Counter(row["topic"] for rows in splits.values() for row in rows)
        return Data(splits, tables={"citations": edges}, card={"topics": dict(sorted(topics.items()))})

    def export(self, exam: Set, parts: Parts) -> Written:
        every = [row for rows in parts.values() for row in rows]
        cited: dict[int, list[int]] = {row["paper_id"]: [] for row in every}
        for edge in exam.table("citations"):
            cited[edge["citing_id"]].append(edge["cited_id"])
        yield (
            "docs.txt",
            "".join(f"{r['paper_id']} {r['title'] or ''} {r['abstract'] or ''}".strip() + "\n" for r in every),
        )
        yield "adjedges.txt", "".join(" ".join(map(str, [paper, *own])) + "\n" for paper, own in cited.items())
        for split, rows in parts.items():
            yield f"{split}_labels.txt", "".join(f"{row['paper_id']} {row['topic']}\n" for row in rows)

    def build(self, shop: "Workshop") -> Data:
        shop.values |= {"least": shop.settings.min_papers, "topics": shop.settings.topics}
        labels = "derived: a paper's topic is its venue, as the source that places most papers names it"
        if shop.stock.records is None:
            shop.step("venued", sql.VENUED_BY_LINKER)
            labels = "derived: a paper's topic is its venue as our linker has it, since the parsed dumps are gone"
        shop.step("examples", _EXAMPLES)
        splits = shop.splits("SELECT * FROM @examples")
        topics = Counter(topic for rows in splits.values() for topic in rows["topic"].to_pylist())
        if len(topics) < 2:
            raise Unsupported(f"it needs two venues with {shop.settings.min_papers} papers each")
        card = {"topics": dict(sorted(topics.items(), key=lambda one: (-one[1], one[0])))}
        return Data(splits, labels, {"citations": shop.table(_CITATIONS)}, card)

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """Unlike in other tasks, a paper may go unanswered, and then counts as wrong."""
        given = {}
        for line, row in table(file, {"paper_id": "", "topic": ""}):
            with at(file, line):
                paper = _paper(row["paper_id"])
            if row["topic"] is not None:
                given[paper, _plain(row["topic"]).lower()] = row["topic"]
        if not given:
            raise InputError(f"{file} holds no predictions")
        unanswered = {row["paper_id"] for row in rows} - {paper for paper, _ in given}
        return [(paper, topic) for (paper, _), topic in given.items()] + [(paper, None) for paper in unanswered]

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return as_json_lines(
            {"paper_id": r["paper_id"], "topic": one} for r, one in zip(rows, predictions, strict=True)
        )

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        is_known = prediction is None or prediction.lower() in map(str.lower, exam.card["topics"])
        return [] if is_known else [("not one of the set's topics", prediction)]

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        true = [(unit, row["topic"].lower()) for unit, row in enumerate(rows)]
        found = [(unit, topic.lower()) for unit, topic in enumerate(predictions) if topic is not None]
        right, topics = set(true) & set(found), {topic for _, topic in true}
        # No answer is a wrong guess of every topic, so that it never scores better than a guess.
        found += [(unit, topic) for unit, given in enumerate(predictions) if given is None for topic in topics]
        return {
            "accuracy": mean([one in right for one in true]),
            "macro_f1": macro_f1(len(rows), [*right], found, true),
        }
