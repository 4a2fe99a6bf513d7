"""Author influence: how often will a person have been cited, some years after the cut-off?"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks import sql
from oag.benchmarks.files import Account, Files, as_json_lines
from oag.benchmarks.reading import Id, Number, Row, cells_of, is_json, lines, shaped, table
from oag.benchmarks.sets import BLIND, Set
from oag.benchmarks.task import WHOLE, Data, Parts, Task, Written
from oag.benchmarks.tasks.common import forecasts
from oag.benchmarks.tasks.common.papers import tagged_papers
from oag.errors import InputError
from oag.graph.lake.locations import Location
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Measure, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

YEARS, FEWEST = 20, 3
_SERIES = f"transform(sequence(@cutoff - {YEARS - 1}, @cutoff), y -> coalesce(try_element_at({{}}, y), 0))"
_HISTORIES = f"""
    WITH chosen AS (
        SELECT person FROM @people WHERE year <= @cutoff GROUP BY 1 HAVING count(*) >= {FEWEST}
        ORDER BY {sql.lot("person")} LIMIT @rows
    ), own AS (SELECT person, work, year FROM @people SEMI JOIN chosen USING (person)), cited AS (
        SELECT person, work, c.year, greatest(own.year, c.year) <= @cutoff AS is_known
        FROM own JOIN @cites c ON cited = work WHERE c.year <= @end
    ), events AS (
        SELECT person, year, 1 AS paper, 0 AS known, 0 AS ever FROM own WHERE year <= @cutoff
        UNION ALL SELECT person, year, 0, int(is_known), 1 FROM cited
    ), years AS (
        SELECT person, sum(paper) AS papers, sum(known) AS citations, sum(ever) AS future_citations,
            map_from_entries(collect_list(struct(year, paper))) AS written,
            map_from_entries(collect_list(struct(year, known))) AS received
        FROM (SELECT person, year, sum(paper) AS paper, sum(known) AS known, sum(ever) AS ever FROM events GROUP BY 1,
            2)
        GROUP BY 1
    ), indices AS (
        SELECT person, count_if(times >= place) AS h_index FROM (
            SELECT person, count(*) AS times, row_number() OVER (PARTITION BY person ORDER BY count(*) DESC) AS place
            FROM cited WHERE is_known GROUP BY person, work
        ) GROUP BY 1
    )
    SELECT {sql.opaque("person")} AS author_id, citations, papers, future_citations,
        coalesce(h_index, 0) AS h_index, {_SERIES.format("received")} AS citations_by_year,
        {_SERIES.format("written")} AS papers_by_year, aggregate(slice(citations_by_year, -5, 5), 0L, (a, b) -> a + b)
            AS recent
    FROM years LEFT JOIN indices USING (person)"""


class Crawled(BaseModel):
    scholar: Id
    year: int
    citations: Number
    citations_last5y: Number | None = None
    h_index: int | None = None


class Outcome(BaseModel):
    id: Id
    Different: Number


class History(BaseModel):
    author_id: Id
    citations: Number
    recent: Number | None
    papers: int | None
    h_index: int | None
    citations_by_year: list[Number | None]
    papers_by_year: list[Number | None]


class AuthorInfluence(Task):
    name, title, metric, unit = "author-influence", forecasts.TITLE, "rmse", "author"
    inputs = pa.schema(
        [
            *(
                ("author_id", TEXT),
                ("citations", pa.float64()),
                ("recent", pa.float64()),
                ("papers", INT),
                ("h_index", INT),
            ),
            *((name, pa.list_(pa.float64())) for name in ("citations_by_year", "papers_by_year")),
        ]
    )
    """`recent` counts the last five years' citations. The lists end with the cut-off year. What is unknown is null."""
    answers = pa.schema([("future_citations", pa.float64())])
    prediction = Number
    files = "citation_{train,test,result}.txt with paper.txt, gs_citation_2022_result.json, or snapshots.tsv"
    options = ("cutoff", "end")

    def read(self, files: Files) -> Data | None:
        if file := files.find(r"snapshots\.tsv"):
            return _of_crawls(files, file)
        if file := files.find(r"gs_citation_2022_result\.json"):
            outcomes, graph = list(files.records(file, Outcome)), files.needed("dblp_papers_before_2017.json")
            np.random.RandomState(2022).shuffle(outcomes)
            known = _histories(
                {one.id for one in outcomes},
                lambda a: forecasts.citing_papers(a, graph),
                files,
                _year(files, "cutoff", 2016),
            )
            rows = [known[one.id] | {"author_id": one.id, "future_citations": one.Different} for one in outcomes]
            first, second = int(len(rows) * 0.6), int(len(rows) * 0.8)
            return Data({"train": rows[:first], "valid": rows[first:second], "test": rows[second:]})
        if not (parts := files.parts(r"citation_{}\.txt")):
            return None
        listed = {split: [cells_of(line) for _, line in lines(file)] for split, file in parts.items()}
        results = dict(self.parse(file, [])) if (file := files.beside(r"citation_result\.txt")) else {}
        if file and results.keys().isdisjoint(cells[0] for some in listed.values() for cells in some):
            raise InputError(f"none of the ids in {file} is among the authors: do the files belong together?")
        if file := files.beside(r"histories\.jsonl"):
            known = {one.author_id: one.model_dump() for one in files.records(file, History)}
        else:
            graph, names = (
                files.needed("paper.txt"),
                {cells[1] for some in listed.values() for cells in some if cells[1:]},
            )
            known = _histories(
                names,
                lambda a: (p | {"author_ids": [one["name"] for one in p["authors"]]} for p in tagged_papers(a, graph)),
                files,
                _year(files, "cutoff", 2011),
            )

        def row(cells: list[str]) -> Row:
            key, name, total = shaped([*cells, results.get(cells[0])][:3], tuple[Id, Id, Number | None])
            if name not in known:
                raise ValueError(f"{name} has no history")
            return known[name] | {"author_id": key, "future_citations": total}

        splits = {}
        for split, some in listed.items():
            rows = list(files.each(parts[split], enumerate(some, 1), row))
            labelled = [one for one in rows if one["future_citations"] is not None]
            files.count("authors without a result", len(rows) - len(labelled) if labelled else 0)
            splits[BLIND * (not labelled) + split] = labelled or rows
        return Data(splits)

    def export(self, exam: Set, parts: Parts) -> Written:
        """A set holds each author's history, not the papers that it came from, so that stands in for paper.txt."""
        yield (
            "histories.jsonl",
            as_json_lines({name: row[name] for name in self.inputs.names} for rows in parts.values() for row in rows),
        )
        for split, rows in parts.items():
            totals = (f"\t{row['future_citations']}" if split != "test" else "" for row in rows)
            yield (
                f"citation_{split}.txt",
                "".join(f"{r['author_id']}\t{r['author_id']}{end}\n" for r, end in zip(rows, totals, strict=True)),
            )
            if split == "test" and "future_citations" in rows[0]:
                yield "citation_result.txt", self.submission(rows, [row["future_citations"] for row in rows])

    def build(self, shop: "Workshop") -> Data:
        cutoff, end = forecasts.set_years(shop)
        shop.step("histories", _HISTORIES)
        shop.need("histories", f"no author with a source's id has {FEWEST} papers by {cutoff}")
        labels = f"derived: the citations in this graph, up to {end}, of an author by a source's id"
        return Data(shop.divided(self, "SELECT * FROM @histories"), labels, card={"cutoff": cutoff})

    def parse(self, file: Location, rows: list[Row]) -> Iterable[tuple[Any, Any]]:
        """Lines of an id, a tab and a number, as in citation_result.txt, or a table with a header."""
        cells = (
            [] if file.suffix.lower() == ".parquet" or is_json(file) else [cells_of(line) for _, line in lines(file)]
        )
        if cells and all(len(two) == 2 and not two[1].replace("_", "").isalpha() for two in cells[:1]):
            return [(key, rest[0] if len(rest) == 1 else None) for key, *rest in cells]
        headings = {"author_id": "id author", "prediction": "pred predicted ~citations ~future_citations"}
        return [(str(row["author_id"]), row["prediction"]) for _, row in table(file, headings)]

    def submission(self, rows: list[Row], predictions: list[Any]) -> str:
        return "".join(f"{row['author_id']}\t{one!r}\n" for row, one in zip(rows, predictions, strict=True))

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        errors = np.subtract(predictions, [row["future_citations"] for row in rows])
        squares = mean(errors**2)
        return {"rmse": Measure(len(rows), lambda times: math.sqrt(squares.of(times)))}


def _year(files: Files, option: str, usual: int) -> int:
    if not (written := files.options.get(option, str(usual))).isdecimal():
        raise InputError(f"the option {option} must be a year, not {written!r}")
    return int(written)


def _series(counts: Mapping[int, Any], cutoff: int) -> list[Any]:
    return [counts[year] for year in range(cutoff - YEARS + 1, cutoff + 1)]


def _histories(
    people: set[str], graph: Callable[[Account], Iterable[Row]], files: Files, cutoff: int
) -> dict[str, Row]:
    """In two passes over the graph, which is not held."""
    written, received, times = ({one: Counter[Any]() for one in people} for _ in range(3))
    owners = {}
    for paper in graph(files):
        if (own := people.intersection(paper["author_ids"])) and (paper["year"] or 0) <= cutoff:
            owners[paper["paper_id"]] = own
            for person in own:
                written[person][paper["year"]] += 1
    files.count("authors who have no paper by the cut-off", without := sum(not own for own in written.values()))
    if 2 * without > len(people):
        raise InputError(f"{files.folder}: most authors have no paper by {cutoff}: are they named as in the bylines?")
    for paper in graph(Account()):
        for cited in set(paper["references"]) & owners.keys() if (paper["year"] or math.inf) <= cutoff else ():
            for person in owners[cited]:
                received[person][paper["year"]] += 1
                times[person][cited] += 1
    return {
        one: {
            "citations": received[one].total(),
            "recent": sum(_series(received[one], cutoff)[-5:]),
            "papers": written[one].total(),
            "h_index": sum(count >= place for place, (_, count) in enumerate(times[one].most_common(), 1)),
            "citations_by_year": _series(received[one], cutoff),
            "papers_by_year": _series(written[one], cutoff),
        }
        for one in people
    }


def _of_crawls(files: Files, file: Location) -> Data:
    cutoff, end = _year(files, "cutoff", 2016), _year(files, "end", 2022)
    by_scholar: dict[str, dict[int, Crawled]] = defaultdict(dict)
    for one in files.rows(
        file,
        {name + "?" * (name not in ("scholar", "year", "citations")): "" for name in Crawled.model_fields},
        Crawled,
    ):
        by_scholar[one.scholar][one.year] = one
    rows = []
    for scholar, seen in by_scholar.items():
        if cutoff in seen and end in seen:
            gains = {year: seen[year].citations - seen[year - 1].citations for year in seen if year - 1 in seen}
            then = seen[cutoff]
            row = {
                "author_id": scholar,
                "citations": then.citations,
                "recent": then.citations_last5y,
                "h_index": then.h_index,
            }
            row |= {
                "citations_by_year": _series(defaultdict(lambda: None, gains), cutoff),
                "papers_by_year": [None] * YEARS,
            }
            rows.append(row | {"future_citations": seen[end].citations})
    files.count(f"scholars who lack {cutoff} or {end}", len(by_scholar) - len(rows))
    return Data({WHOLE: rows}, f"the totals that were crawled in {end}", card={"cutoff": cutoff})
