"""Uniform random samples of the graph's links, whose judgements estimate a precision.

Nothing may be filtered or preferred here beyond what `sampling` states, or the estimate would be biased. The items are
in random order, so the first of them are a uniform sample too.
"""

from random import Random

import pyarrow as pa

from oag.etl.corrections.lines import Side
from oag.graph.duckdb.connection import fetch_count
from oag.graph.lake.layout import Json
from oag.labelling.items import Item, Quotes
from oag.labelling.papers import UNTITLED, PaperReader, Wanted, own_entry, paper_facts, paper_line
from oag.labelling.precision import RIGHT, WRONG
from oag.labelling.questions import Line, Option, Panel, Question
from oag.labelling.sampler import Sampler
from oag.labelling.strategies.base import UNSURE, Drawn, SingleChoice


class AuthorLinks(SingleChoice):
    """Estimates the pairwise precision of the graph's people."""

    name, title = "author-links", "Precision of people"
    description = (
        "The graph gives both papers to one person: decide whether that is right. "
        "Answer every item, if only with Unsure, because skipping the hard ones biases the estimate."
    )
    sampling = "pairs of different works that the graph gives to one person, so prolific people weigh more"
    requirement = "a person with two works"

    def draw(self, sampler: Sampler) -> Drawn:
        pairs = _sample_pairs(sampler)
        reader = PaperReader(sampler, (wanted for pair in pairs for wanted in pair))
        for pair in pairs:
            quotes = Quotes()
            yield {"papers": [reader.quote(wanted, quotes) for wanted in pair]}, quotes

    def question(self, item: Item) -> Question:
        panels = []
        for paper in item.data["papers"]:
            own = own_entry(paper)
            facts = {"Paper": paper["title"] or UNTITLED} | ({"Affiliation": own["org"]} if own["org"] else {})
            panels.append(Panel(own["name"], None, facts | paper_facts(paper)))
        options = [Option(RIGHT, Line("Same person")), Option(WRONG, Line("Different people")), UNSURE]
        return Question(item.key, "Are the authors of these two papers the same person?", "one", panels, options)


def _sample_pairs(sampler: Sampler) -> list[list[Wanted]]:
    """Draw pairs of one person's works, without replacement and without listing all the pairs.

    The pairs are numbered person by person. Within a person, works `i < j` are pair number `j * (j - 1) / 2 + i`.
    """
    sampler.db.execute("""
        CREATE VIEW works AS SELECT author_id, min(paper_id) AS paper_id
        FROM authorships JOIN papers USING (paper_id) GROUP BY author_id, family_id""")
    sampler.step(
        "people",
        """
        SELECT author_id, n_pairs, (sum(n_pairs) OVER (ORDER BY author_id) - n_pairs)::BIGINT AS first_pair
        FROM (SELECT author_id, count(*) * (count(*) - 1) // 2 AS n_pairs FROM works GROUP BY ALL) WHERE n_pairs > 0""",
    )
    total = fetch_count(sampler.db, "SELECT coalesce(sum(n_pairs), 0) FROM people")
    numbers = Random(sampler.seed).sample(range(total), min(sampler.size, total))
    sampler.db.register("drawn", pa.table({"pair": pa.array(numbers, pa.int64())}))
    query = """
        WITH owners AS MATERIALIZED (
            SELECT pair, author_id, floor((1 + sqrt(1 + 8 * (pair - first_pair))) / 2)::BIGINT AS j,
                pair - first_pair - j * (j - 1) // 2 AS i
            FROM drawn ASOF JOIN people ON pair >= first_pair
        ), numbered AS (
            SELECT *, row_number() OVER (PARTITION BY author_id ORDER BY paper_id) - 1 AS number
            FROM works SEMI JOIN owners USING (author_id)
        )
        SELECT pair, author_id, list(paper_id ORDER BY paper_id) AS papers
        FROM (SELECT pair, author_id, unnest([i, j]) AS number FROM owners) JOIN numbered USING (author_id, number)
        GROUP BY ALL"""
    pairs = {row["pair"]: [Wanted(p, None, row["author_id"]) for p in row["papers"]] for row in sampler.rows(query)}
    return [pairs[number] for number in numbers]


class InstitutionLinks(SingleChoice):
    """Estimates the precision of the institutions on authorships."""

    name, title = "institution-links", "Precision of institutions"
    description = (
        "Decide whether an author's affiliation names the institution that the graph gives them, or a part of it, "
        "such as a department. Answer every item, if only with Unsure, because skipping biases the estimate."
    )
    sampling = "links from a paper's author to an institution, where a source gives that author's affiliation as text"
    requirement = "an author with both an affiliation and an institution"

    def draw(self, sampler: Sampler) -> Drawn:
        links = sampler.rows(_institution_links_query(sampler))
        reader = PaperReader(sampler, (Wanted(link["paper_id"], None, link["author_id"]) for link in links))
        for link in links:
            quotes = Quotes()
            paper = reader.quote(Wanted(link["paper_id"], None, link["author_id"]), quotes, with_abstract=False)
            quotes.add("affiliation", [link["affiliation_id"]], (Side(text=text) for text in link["texts"]))
            yield {"paper": paper, "texts": link["texts"], "institution": link["institution"]}, quotes

    def question(self, item: Item) -> Question:
        paper, institution = item.data["paper"], item.data["institution"]
        texts = {f"Text {number}": text for number, text in enumerate(item.data["texts"], 1)}
        affiliation = Panel(f"The affiliation of {own_entry(paper)['name']}", None, texts, [paper_line(paper)])
        panels = [affiliation, Panel(institution["name"], None, _institution_facts(institution))]
        options = [Option(RIGHT, Line("Right")), Option(WRONG, Line("Wrong")), UNSURE]
        return Question(item.key, "Does this affiliation name this institution?", "one", panels, options)


def _institution_facts(institution: Json) -> dict[str, str]:
    """Return the facts about an institution. Its other names are not shown, since the linker collected them."""
    labels = {"city": "City", "country": "Country", "kind": "Type", "ror": "ROR id"}
    return {label: institution[column] for column, label in labels.items() if institution[column]}


def _institution_links_query(sampler: Sampler) -> str:
    """Return a query for a sample of authorships' institutions, each with every source's text of the affiliation."""
    return f"""
        WITH printed AS NOT MATERIALIZED (
            SELECT paper_id, author_id, raw_affiliation FROM mentions JOIN paper_sources USING (source, source_id)
            WHERE raw_affiliation IS NOT NULL
        ), sampled AS MATERIALIZED (
            SELECT *, {sampler.random_key("paper_id", "author_id", "affiliation_id")} AS random_key FROM (
                SELECT DISTINCT paper_id, author_id, unnest(affiliation_ids) AS affiliation_id
                FROM authorships SEMI JOIN printed USING (paper_id, author_id)
            ) ORDER BY random_key LIMIT {sampler.size}
        )
        SELECT paper_id, author_id, affiliation_id, texts,
            {{'name': name, 'city': city, 'country': country, 'kind': kind, 'ror': ror}} AS institution
        FROM (
            SELECT paper_id, author_id, affiliation_id, random_key, list_sort(list(DISTINCT raw_affiliation)) AS texts
            FROM sampled JOIN printed USING (paper_id, author_id) GROUP BY ALL
        ) JOIN affiliations USING (affiliation_id) ORDER BY random_key"""
