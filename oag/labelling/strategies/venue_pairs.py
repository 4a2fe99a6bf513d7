"""Pairs of venue names with a high Jaccard similarity, for `venue-alignment`."""

from itertools import islice

from oag.benchmarks.sampling import hash_shuffle, hashed_id
from oag.etl.corrections.lines import Side
from oag.etl.normalize.folding import STOP_WORDS
from oag.graph.duckdb.text import single_spaced
from oag.graph.lake.layout import Json
from oag.labelling.agreement import Answers
from oag.labelling.items import Item, Quotes
from oag.labelling.papers import PaperReader, Wanted, by_year
from oag.labelling.questions import Line, Panel, Question
from oag.labelling.sampler import Sampler, take_disjoint
from oag.labelling.strategies.base import SAME_OR_DIFFERENT, Drawn, Export, Exportable, SingleChoice, majority_match

MIN_SIMILARITY = 0.4
PREFIX_LETTERS = 3
"""Words are compared by their first letters, so that `Trans. Vis.` resembles `Transactions on Visualization`."""
RARE_TOKENS, MAX_NAMES_PER_TOKEN, MAX_COMPARED = 3, 500, 50
"""Limits on the search for similar names, which keep its cost independent of the number of names."""
CANDIDATES_PER_ITEM, PARTNERS_PER_NAME, PAPERS_SHOWN = 5, 5, 5


class VenuePairs(SingleChoice, Exportable):
    """Each name in a random sample is paired with the most similar other name that is still free."""

    name, title, task = "venue-pairs", "Venue pairs", "venue-alignment"
    description = (
        "Decide whether two similar names mean the same journal or conference series. "
        "The years of a conference are one venue, but a workshop or a side track is not its main conference."
    )
    sampling = f"pairs of the sources' venue names with a Jaccard similarity of at least {MIN_SIMILARITY}"
    requirement = "two venue names that are similar enough"

    def draw(self, sampler: Sampler) -> Drawn:
        _add_names(sampler)
        candidates = sampler.rows(_pairs_query(sampler))
        pairs = list(islice(take_disjoint(candidates, lambda pair: pair["names"], set()), sampler.size))
        sampler.db.execute("CREATE TABLE chosen AS SELECT unnest(?::TEXT[]) AS name", [_names_of(pairs)])
        venues = {row["name"]: row for row in sampler.rows(_details_query(sampler))}
        reader = PaperReader(sampler, (Wanted(paper) for venue in venues.values() for paper in venue["papers"]))
        for pair in pairs:
            quotes, sides = Quotes(), []
            for venue in map(venues.__getitem__, hash_shuffle(pair["names"], sampler.seed)):
                quotes.add("venue", venue["venue_ids"], [Side(text=venue["name"])])
                papers = by_year(reader.quote(Wanted(paper), quotes, with_abstract=False) for paper in venue["papers"])
                shown = {name: venue[name] for name in ("name", "sources", "n_papers", "years")}
                sides.append(shown | {"papers": [{"title": p["title"], "year": p["year"]} for p in papers]})
            yield {"sides": sides}, quotes

    def question(self, item: Item) -> Question:
        panels = list(map(_panel, item.data["sides"]))
        return Question(item.key, "Do these two names mean the same venue?", "one", panels, SAME_OR_DIFFERENT)

    def make_row(self, item: Item, answers: Answers, export: Export) -> Json | None:
        left, right = (side["name"] for side in item.data["sides"])
        if (match := majority_match(answers, export)) is None:
            return None
        return {"id": hashed_id(export.seed, item.key), "left": left, "right": right, "match": match}


def _names_of(pairs: list[Json]) -> list[str]:
    return [name for pair in pairs for name in pair["names"]]


def _add_names(sampler: Sampler) -> None:
    """Add `uses`, with each record's venue name, and `names`, with the distinct names and their tokens.

    Names that differ only in numbers, case, punctuation or stop words count once, because such pairs are trivial.
    """
    sampler.add_records("venue.name AS name, year")
    sampler.db.execute("""
        CREATE VIEW uses AS SELECT source, name, r.year, paper_id, venue_id, title IS NOT NULL AS has_title
        FROM records r JOIN paper_sources USING (source, source_id) JOIN papers USING (paper_id)
        WHERE name IS NOT NULL AND venue_id IS NOT NULL""")
    is_word = f"NOT regexp_matches(word, '^[0-9]+(st|nd|rd|th)?$') AND word NOT IN {('', *sorted(STOP_WORDS))}"
    sampler.step(
        "names",
        f"""
        SELECT row_number() OVER (ORDER BY {sampler.random_key("name")}) AS id, name,
            list_distinct([left(word, {PREFIX_LETTERS}) FOR word IN words]) AS tokens
        FROM (
            SELECT name, n, [word FOR word IN string_split({single_spaced("name")}, ' ') IF {is_word}] AS words
            FROM (SELECT name, count(*) AS n FROM uses GROUP BY ALL)
        ) WHERE len(words) > 0 QUALIFY row_number() OVER (PARTITION BY words ORDER BY n DESC, name) = 1""",
    )


def _pairs_query(sampler: Sampler) -> str:
    """Return a query for a sample of names, in random order, each with its most similar names.

    A name is compared with those that share the most of its rarest tokens. The ids of names are in random order.
    """
    return f"""
        WITH postings AS MATERIALIZED (
            SELECT *, count(*) OVER (PARTITION BY token) AS frequency
            FROM (SELECT id, len(tokens) AS n_tokens, unnest(tokens) AS token FROM names)
        ), probes AS (
            FROM postings WHERE frequency > 1
                AND id IN (SELECT id FROM names ORDER BY id LIMIT {max(1_000, CANDIDATES_PER_ITEM * sampler.size)})
            QUALIFY row_number() OVER (PARTITION BY id ORDER BY frequency, token) <= {RARE_TOKENS}
        ), targets AS (
            FROM postings QUALIFY row_number() OVER (PARTITION BY token ORDER BY id) <= {MAX_NAMES_PER_TOKEN}
        ), nearest AS (
            SELECT a.id AS one, b.id AS other, count(*) AS n, min(abs(a.n_tokens - b.n_tokens)) AS length_gap
            FROM probes a JOIN targets b USING (token) WHERE a.id <> b.id GROUP BY one, other
            QUALIFY row_number() OVER (PARTITION BY one ORDER BY n DESC, length_gap, other) <= {MAX_COMPARED}
        ), compared AS (
            SELECT one, other, [a.name, b.name] AS names, len(list_intersect(a.tokens, b.tokens)) AS shared,
                shared / (len(a.tokens) + len(b.tokens) - shared) AS similarity
            FROM nearest JOIN names a ON a.id = one JOIN names b ON b.id = other
        )
        SELECT names FROM compared WHERE similarity >= {MIN_SIMILARITY}
        QUALIFY row_number() OVER (PARTITION BY one ORDER BY similarity DESC, other) <= {PARTNERS_PER_NAME}
        ORDER BY one, similarity DESC, other"""


def _details_query(sampler: Sampler) -> str:
    """Return a query for what the sources say about each chosen name, with a few of its papers."""
    return f"""
        SELECT name, list_sort(list(DISTINCT source)) AS sources, count(DISTINCT paper_id) AS n_papers,
            [min(year), max(year)] AS years, list(DISTINCT venue_id) AS venue_ids,
            list_distinct(coalesce(
                min_by(paper_id, {sampler.random_key("name", "paper_id")}, {PAPERS_SHOWN}) FILTER (has_title), []
            )) AS papers
        FROM uses SEMI JOIN chosen USING (name) GROUP BY name"""


def _panel(venue: Json) -> Panel:
    """Show a name with some of its papers. Their merged venue is not shown, since that is the linker's answer."""
    facts = {"Source": ", ".join(venue["sources"]), "Papers": f"{venue['n_papers']:,}"}
    if venue["years"][0]:
        facts["Years"] = " to ".join(map(str, dict.fromkeys(venue["years"])))
    lines = [Line(paper["title"], str(paper["year"] or "")) for paper in venue["papers"]]
    return Panel(venue["name"], None, facts, lines)
