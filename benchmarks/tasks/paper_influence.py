"""Paper influence: which papers of one venue and year will stand the test of time?"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import BaseModel

from oag.benchmarks import sql
from oag.benchmarks.files import Account, Files, as_json
from oag.benchmarks.reading import Flag, Id, Number, Row, document
from oag.benchmarks.sets import Set, lot
from oag.benchmarks.task import TEXTS, WHOLE, Data, Fault, Parts, Task, Written, listing_faults, of_listed_papers
from oag.benchmarks.tasks.common import forecasts
from oag.benchmarks.tasks.common.logs import PAPER, Log
from oag.benchmarks.tasks.common.papers import PAPERS, as_record
from oag.errors import InputError
from oag.graph.schema.tables import INT, TEXT
from oag.metrics import Measure, average_precision, mean

if TYPE_CHECKING:
    from oag.benchmarks.build_context import Workshop

WINDOW, YEARS_ASKED, SMALLEST, LARGEST = 10, 5, 5, 500
AWARDS = Log({"paper": PAPER, "award_year?": "awarded award_date"}, times=("award_year",))
_PLACED = "SELECT work, venue, year, is_held_out FROM @venued JOIN @works USING (work)"
_WITH_AWARDS = f"""
    WITH placed AS ({_PLACED})
    SELECT * FROM placed SEMI JOIN (SELECT * FROM placed SEMI JOIN @awards ON work = paper_work) USING (venue, year)"""
_AS_ONE_VENUE = "SELECT work, '' AS venue, year, is_held_out FROM @placed"
_GROUP = "venue, year, is_held_out"
_NAMED = f"concat({sql.opaque('venue')}, '_', year) AS id"
_BY_CITATIONS = f"""
    WITH later AS (SELECT cited AS work, count(*) AS later FROM @cites WHERE year > @cutoff AND year <= @end GROUP BY 1)
    SELECT work, year, is_held_out, {_NAMED}, @cutoff AS cutoff,
        later > 0 AND rank() OVER (PARTITION BY {_GROUP} ORDER BY later DESC)
            <= ceil(count(*) OVER (PARTITION BY {_GROUP}) / 10) AS wins
    FROM ({sql.first("@placed", _GROUP, sql.lot("work"), LARGEST)}) LEFT JOIN later USING (work)
    WHERE year <= @cutoff AND year > @cutoff - {YEARS_ASKED}"""
_JUDGED = "(SELECT * FROM @placed LEFT JOIN won USING (work))"
_BY_AWARDS = f"""
    WITH won AS (SELECT paper_work AS work, true AS wins, year(timestamp_seconds(min(award_year))) AS award
    FROM @awards GROUP BY 1)
    SELECT work, year, is_held_out, wins, {_NAMED},
        greatest(year, least(year + {WINDOW - 1}, min(award) OVER (PARTITION BY venue, year) - 1)) AS cutoff
    FROM ({sql.first(_JUDGED, _GROUP, f"wins DESC, {sql.lot('work')}", LARGEST)})
    WHERE year IS NOT NULL"""

# The citations of the candidates, and of those who cite them. No paper shows one from after its own cut-off.
_KNOWN = f"""
    WITH asked AS (SELECT h.work, cutoff FROM @groups LATERAL VIEW explode(held) AS h), near AS (
        SELECT citing, cited, year, cutoff FROM @cites JOIN asked ON cited = work WHERE year <= cutoff
    ), far AS (
        SELECT citing AS work, max(cutoff) AS cutoff FROM near ANTI JOIN asked ON citing = work GROUP BY 1
    )
    SELECT {sql.opaque("citing")} AS citing_id, {sql.opaque("cited")} AS cited_id, year FROM (
        SELECT citing, cited, year FROM near UNION ALL (
            SELECT citing, cited, year FROM @cites JOIN far ON cited = work WHERE year <= cutoff
            ORDER BY {sql.lot("citing", "cited")} LIMIT 10 * @many
        )
    )"""


def _groups(pool: str) -> str:
    """A query for the venues and years that have enough candidates and a winner in a pool."""
    return f"""
        SELECT id, year, cutoff, {sql.listed(f"struct({sql.opaque('work')} AS paper_id, work)")} AS held,
            {sql.listed(sql.opaque("work"), "wins")} AS winners
        FROM @candidates WHERE {pool} GROUP BY id, year, cutoff
        HAVING count(*) >= {SMALLEST} AND size(winners) BETWEEN 1 AND count(*) / 2
        ORDER BY {sql.lot("id")} LIMIT @few"""


class Winner(BaseModel):
    mag_id: Id
    award_year: int


class PaperInfluence(Task):
    name, title, metric, unit = "paper-influence", forecasts.TITLE, "map", "venue and year"
    inputs = pa.schema([("id", TEXT), ("year", INT), ("cutoff", INT), ("papers", TEXTS)])
    answers = pa.schema([("winners", TEXTS)])
    tables = {"papers": PAPERS, "citations": pa.schema([("citing_id", TEXT), ("cited_id", TEXT), ("year", INT)])}
    prediction = dict[Id, Number]
    files = "venue_year_to_candidates_{train,test}.json, with dpv12_last.json or papers.jsonl"

    def read(self, files: Files) -> Data | None:
        whole = {WHOLE: file} if (file := files.find(r"venue_year_to_candidates\.json")) else {}
        if not (parts := files.parts(r"venue_year_to_candidates_{}\.json") or whole):
            return None
        lists = files.every(r"tot_papers.*\.json", is_companion=True)
        awarded = {one.mag_id: one.award_year for file in lists for one in files.records(file, Winner)}

        def row(key: str, labels: dict[str, bool]) -> Row:
            if not (found := re.fullmatch(r".*_(\d{4})", key)):
                raise InputError(f"{files.folder}: the group {key!r} is not named VENUE_YEAR")
            year, winners = int(found[1]), sorted(paper for paper, wins in labels.items() if wins)
            end = min([year + WINDOW, *(awarded[paper] for paper in winners if paper in awarded)])
            papers = sorted(labels, key=lambda paper: lot(files.seed, paper))
            return {"id": key, "year": year, "cutoff": max(year, end - 1), "papers": papers, "winners": winners}

        splits = {
            split: [row(*one) for one in document(file, dict[str, dict[str, Flag]]).items()]
            for split, file in parts.items()
        }
        cutoffs = {paper: one["cutoff"] for rows in splits.values() for one in rows for paper in one["papers"]}
        graph = files.needed("dpv12_last.json or papers.jsonl", r"dpv12_last\.json|papers\.jsonl")
        papers, near, citers = _citations_of(cutoffs, forecasts.citing_papers(files, graph))
        _, far, _ = _citations_of(citers, forecasts.citing_papers(Account(), graph))
        return Data(splits, tables={"papers": papers, "citations": near + far})

    def export(self, exam: Set, parts: Parts) -> Written:
        for split, rows in parts.items():
            labels = [{paper: int(paper in row["winners"]) for paper in row["papers"]} for row in rows]
            yield f"venue_year_to_candidates_{split}.json", self.submission(rows, labels)
            yield (
                f"tot_papers_{split}.json",
                as_json([{"mag_id": p, "award_year": r["cutoff"] + 1} for r in rows for p in r["winners"]]),
            )
        records: dict[str, Row] = defaultdict(dict, {one["paper_id"]: as_record(one) for one in exam.table("papers")})
        for edge in exam.table("citations"):
            records[edge["citing_id"]] |= {"id": edge["citing_id"], "year": edge["year"]}
            records[edge["citing_id"]].setdefault("references", []).append(edge["cited_id"])
        yield "dpv12_last.json", as_json(list(records.values()))

    def build(self, shop: "Workshop") -> Data:
        if shop.settings.awards:
            shop.log("awards", shop.settings.awards, AWARDS)
            placed, candidates = _WITH_AWARDS, _BY_AWARDS
            labels = "the user's list of awards"
        else:
            cutoff, end = forecasts.set_years(shop)
            placed, candidates = _PLACED, _BY_CITATIONS
            labels = f"derived: the winners are the tenth that is most cited from {cutoff + 1} to {end}"

        def make_groups(papers: str) -> None:
            shop.step("placed", papers)
            shop.step("candidates", candidates)
            shop.step("groups", sql.in_both_pools(_groups))

        make_groups(placed)
        if not shop.has_enough_held_out("groups", "id"):
            labels += "; a year's venues are taken together"
            make_groups(_AS_ONE_VENUE)
        shop.need("groups", f"no venue and year has {SMALLEST} papers and a winner")
        splits = shop.pooled(self, "SELECT *, held.paper_id AS papers FROM @groups")
        papers = of_listed_papers(shop.table(sql.papers("SELECT inline(held) FROM @groups")), splits)
        return Data(splits, labels, {"papers": papers, "citations": shop.table(_KNOWN)})

    def faults(self, exam: Set, row: Row, prediction: Any) -> Iterable[Fault]:
        return listing_faults("paper", list(prediction), set(row["papers"]), is_whole=True)

    def score(self, exam: Set, rows: list[Row], predictions: list[Any]) -> dict[str, Measure]:
        """The code takes the mean over venue-years, and the paper over venues."""
        by_venue = defaultdict(list)
        for row, given in zip(rows, predictions, strict=True):
            if row["winners"]:
                found = average_precision(list(given.values()), [paper in row["winners"] for paper in given])
                by_venue[row["id"].rpartition("_")[0]].append(found)
        return {
            "map": mean([one for own in by_venue.values() for one in own]),
            "map_over_venues": mean([sum(own) / len(own) for own in by_venue.values()]),
        }


def _citations_of(cutoffs: dict[str, int], graph: Iterable[Row]) -> tuple[list[Row], list[Row], dict[str, int]]:
    """In one pass: those papers, their citations up to their cut-offs, and the cut-offs of the others who cite them."""
    papers, edges, citers = [], [], dict[str, int]()
    for paper in graph:
        key, year = paper["paper_id"], paper["year"]
        papers += [paper] * (key in cutoffs)
        for cited in set(paper["references"]) & cutoffs.keys():
            if year and year <= cutoffs[cited]:
                edges.append({"citing_id": key, "cited_id": cited, "year": year})
                citers[key] = max(citers.get(key, 0), cutoffs[cited])
    return papers, edges, {key: cutoff for key, cutoff in citers.items() if key not in cutoffs}
