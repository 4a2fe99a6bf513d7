import datetime

import pytest

from tests.graph.export.graphs import lake_of, rows, with_counts

FULL = {
    "abstract": 'A "quoted" word, a comma and a back\\slash.',
    "keywords": ["graphs", "a; b"],
    "date": datetime.date(2016, 6, 24),
    "language": "en",
    "doi": "10.1000/a#1",
    "pmid": "27571219",
    "arxiv_id": "0704.0001",
    "kind": "article",
    "retracted": True,
    "publisher": "Müller & Söhne",
    "volume": "59",
    "issue": "1-2",
    "first_page": "8913",
    "last_page": "8923",
    "url": "https://arxiv.org/abs/0704.0001",
    "is_open_access": True,
}
FIRST, *OTHERS = rows(
    "paper_id family_id split title year venue_id kind",
    (1, 11, "train", "图的绘制", 2016, 31, None),
    (2, 11, "train", "=1+1", 2015, 32, "preprint"),
    (3, 13, "holdout", "-1 considered harmful", 2020, 31, "erratum"),
    (4, 14, "valid", "Alone", None, None, None),
)
SMALL = {
    "papers": [*OTHERS, FIRST | FULL],
    "authors": rows("author_id name orcid", (21, "Max Völkel", "0000-0002-1825-0097"), (22, "@Wei Wang", None)),
    "venues": rows("venue_id name kind", (31, "Revue d'Économie", "journal"), (32, "arXiv", "repository")),
    "affiliations": rows("affiliation_id name country", (41, "ETH Zürich", "CH"), (42, "Tsinghua University", None)),
    "fields": rows("field_id name level", (51, "Computer science", 0), (52, "Graph drawing", None)),
    "field_parents": rows("field_id parent_id", (52, 51)),
    "paper_fields": rows("paper_id field_id score", (1, 52, 0.5), (1, 51, None), (3, 52, 0.25)),
    "authorships": rows(  # A takedown has left a gap in the first byline.
        "paper_id position author_id affiliation_ids",
        *((1, 3, 21, [41, 42]), (1, 1, 22, None), (2, 1, 21, None), (3, 1, 21, [42])),
    ),
    "citations": rows("citing_id cited_id", (3, 1), (4, 1), (1, 2), (3, 2)),
    "paper_sources": rows(
        "source source_id paper_id", ("mag", "7", 1), ("aminer", "a7", 1), ("dblp", "j/7", 1), ("mag", "8", 2)
    ),
    "author_sources": rows("source source_id author_id", ("mag", "9", 21), ("aminer", "a9", 21), ("mag", "9", 22)),
    "venue_sources": rows("source source_id venue_id", ("dblp", "journals/corr", 32)),
    "redirects": rows("old_id new_id reason", (90, 31, "merged")),
    "families": rows("family_id paper_id pagerank", (11, 1, 1.5), (13, 3, 0.5), (14, 4, None)),
    "author_measures": rows("author_id n_citations h_index", (21, 2, 1)),
    "funders": rows("funder_id name doi", (61, "Wellcome", "10.13039/100010269"), (62, None, None)),
    "paper_funders": rows("paper_id funder_id award", (1, 61, "A-1"), (1, 61, "A-2"), (3, 62, None)),
    "rejects": rows("source file position reason raw", ("mag", "Papers.txt", 1, "bad", "\t=2\r\nand more")),
}


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return lake_of(tmp_path_factory.mktemp("small") / "it's [a] lake", with_counts(SMALL))
