"""A made-up snapshot for queries: a few papers that are written out, and a random graph around them."""

from random import Random

from oag.etl.merge.metrics import write_metrics
from oag.graph.lake.layout import Lake
from oag.graph.publish import publish
from oag.graph.schema.tables import TABLES
from oag.graph.settings import PublishSettings
from tests.small_world import write_tables

PEOPLE = {
    201: "Jörg Müller", 202: "Søren Łukasz-Dahl", 203: "Ada Tamm", 204: "王小明", 205: "Ann Tamm", 206: "Ada B. Tamm",
    207: "Niamh O'Brien",
}  # fmt: skip
PAPERS = {
    1: ("Folding Graphs by Hand: A Study of Paper Layouts", 2011, (201, 203), 301),
    2: ("Folding graphs by hand: a study of paper layouts", 2010, (201, 203), None),
    3: ("Über die Straßen der Datenbanken", 2015, (202,), 302),
    4: ("大规模图的可视化", 2018, (204,), 302),
    5: ("Editorial", 2012, (205,), 301),
    6: ("Editorial", 2013, (205,), 301),
    7: ("Caching Queries in Slow Networks, Part 1", 2016, (203, 207), 302),
    8: ("Caching Queries in Slow Networks, Part 2", 2016, (203, 207), 302),
    9: ("Folding Graphs", 2019, (206,), 301),
    10: ("Erratum: Folding Graphs by Hand: A Study of Paper Layouts", 2012, (201, 203), 301),
}
"""Title, year, authors and venue. The second is the preprint of the first."""
DOI = "10.1000/fold(11)"
FAMILY, PLACES = 1000, {401: ("North Institute", "EE"), 402: ("South College", "EE"), 403: ("Far University", "JP")}


def tables():
    random, rows = Random(3), {name: [] for name in TABLES}
    people = PEOPLE | {number: f"Person Number{number}" for number in range(210, 240)}
    papers = PAPERS | {
        n: (f"Filler text{n}", random.choice([None, *range(2010, 2015)]), random.sample(range(210, 240), n % 4), 301)
        for n in range(11, 120)
    }
    for number, (title, year, authors, venue) in papers.items():
        is_preprint = number == 2 or (number > 11 and number % 7 == 0)
        family = FAMILY + (1 if number == 2 else number + is_preprint)
        paper = {"paper_id": number, "family_id": family, "title": title, "year": year, "venue_id": venue}
        rows["papers"].append(paper | {"kind": "preprint" if is_preprint else random.choice(["article", None])})
        rows["paper_sources"].append({"source": "mag", "source_id": str(number + 2), "paper_id": number})
        for position, author in enumerate(authors, 1):
            places = sorted(random.sample(list(PLACES), random.randrange(3))) or None
            signed = {"position": position, "author_id": author}
            rows["authorships"].append(signed | {"paper_id": number, "affiliation_ids": places})
        cited = {min(random.choices(list(papers), k=2)) for _ in range(random.randrange(5))} | (
            {2} if number == 1 else set()
        )
        rows["citations"] += [{"citing_id": number, "cited_id": other} for other in cited - {number}]
    for paper in rows["papers"]:
        paper["n_citations"] = sum(one["cited_id"] == paper["paper_id"] for one in rows["citations"])
    rows["papers"][0] |= {"doi": DOI, "pmid": "777", "abstract": "We fold\x1b[2J them."}
    rows["papers"][0] |= {"volume": "3", "first_page": "45"}
    rows["papers"][2] |= {"volume": "3", "first_page": "45"}
    rows["papers"][1] |= {"arxiv_id": "1001.00002"}
    rows["paper_sources"].append({"source": "dblp", "source_id": "journals/fold/MullerT11", "paper_id": 1})
    rows["authors"] = [{"author_id": key, "name": name, "n_papers": key} for key, name in people.items()]
    rows["mentions"] = [{"source": "mag", "source_id": "3", "position": 2, "raw_name": "Ada Rebane", "author_id": 203}]
    rows["author_sources"] = [{"source": "orcid", "source_id": "0000-0001-0000-000X", "author_id": 201}]
    rows["venues"] = [{"venue_id": 301, "name": "Journal of Folding"}, {"venue_id": 302, "name": "Data Days"}]
    rows["venues"][1] |= {"issn": "1234-567X"}
    rows["venue_names"] = [{"venue_id": 302, "name": name} for name in ("Data Days", "DD", "Folding")]
    rows["affiliations"] = [{"affiliation_id": key, "name": one[0], "country": one[1]} for key, one in PLACES.items()]
    rows["affiliations"][2] |= {"kind": "education", "ror": "0test0403"}
    rows["affiliations"].append({"affiliation_id": 404, "name": "Far University System", "kind": "education"})
    rows["affiliation_names"] = [
        {"affiliation_id": 403, "name": name} for name in ("Université Lointaine", "FU", "South College")
    ]
    rows["affiliation_parents"] = [
        {"affiliation_id": part, "parent_id": whole} for part, whole in ((401, 403), (401, 404), (403, 404))
    ]
    rows["fields"] = [{"field_id": 501, "name": "Drawing"}, {"field_id": 502, "name": "Origami"}]
    rows["field_parents"] = [{"field_id": 502, "parent_id": 501}]
    rows["paper_fields"] = [
        {"paper_id": 1, "field_id": 501, "score": 0.2},
        {"paper_id": 1, "field_id": 502, "score": 1},
    ]
    rows["redirects"] = [{"old_id": 901, "new_id": 1, "reason": "merged"}, {"old_id": 902, "reason": "removed"}]
    rows["paper_sources"][2]["n_citations"] = 12_000
    add_fields_and_funders(rows)
    return rows


def add_fields_and_funders(rows):
    """Give the random papers topics or other fields, funders and open access."""
    random, levels = Random(4), {510: "domain", 511: "field", 512: "subfield", 513: "topic", 514: "topic"}
    rows["fields"] += [{"field_id": key, "name": f"Some {kind}", "topic_level": kind} for key, kind in levels.items()]
    rows["field_parents"] += [{"field_id": key, "parent_id": min(key - 1, 512)} for key in range(511, 515)]
    others = {520: 0, 521: 1, 522: 1, 523: None, 524: None}
    rows["fields"] += [{"field_id": key, "name": f"Field {key}", "level": level} for key, level in others.items()]
    rows["funders"] = [
        {"funder_id": 601, "name": "Fern Research Council", "doi": "10.13039/501100000001"},
        {"funder_id": 602, "name": "Moss Fund", "ror": "0test0602"},
    ]
    rows["funder_sources"] = [{"source": "openalex", "source_id": "F77", "funder_id": 602}]
    rows["papers"][-1]["retracted"] = True
    for authorship in rows["authorships"]:
        authorship["is_corresponding"] = authorship["position"] == 1
    for paper in rows["papers"][10:]:
        key = {"paper_id": paper["paper_id"]}
        paper["is_open_access"] = random.choice([True, False, None])
        for field in random.sample([513, 514, *others], random.randrange(3)):
            rows["paper_fields"].append(key | {"field_id": field, "score": random.random(), "is_primary": field == 513})
        for funder, award in random.sample([(601, "A-1"), (601, "A-2"), (602, None)], random.randrange(3)):
            rows["paper_funders"].append(key | {"funder_id": funder, "award": award})


def write_library(spark, folder):
    lake = Lake.at(folder / "lake")
    write_tables(snapshot := lake.snapshot("one"), tables())
    write_metrics(spark, snapshot, folder / "scratch")
    publish(lake, snapshot, None, {}, PublishSettings())
    return lake.root
