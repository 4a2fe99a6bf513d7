"""Matching full texts to the papers of a snapshot."""

import pytest

from oag.etl.fulltext.passages import read_texts, write_passages
from oag.graph.lake.layout import PASSAGES, Lake
from oag.graph.schema.tables import TABLES
from oag.graph.settings import ShardSettings
from tests.etl.fulltext.files import jats, pdf, tei
from tests.frames import read_rows
from tests.small_world import write_lake

pytestmark = pytest.mark.slow
PAPERS = {
    1: ("Growth of many cells in warm gas", "10.1000/cells"),
    2: ("Bending beams in the air of summer", None),
    3: ("Counting the roots of old clay soils", "10.1000/roots"),
    4: ("Short", "10.1000/short"),
    5: ("A title that two families both have", None),
    6: ("A title that two families both have", None),
    7: ("Caching the answers of slow queries", None),
    8: ("Proceedings of the Meeting on Beams", None),
    9: ("A paper that is kept back for testing", "10.1000/held"),
    10: ("The preprint of the paper on warm gas", "10.1000/early"),
}
PROSE = ["Abstract", "Some words are here."]
FILES = {
    "by doi.xml": (jats("A title that only the file has", "10.1000/CELLS"), "used"),
    "by title.xml": (tei(PAPERS[2][0].upper()), "used"),
    "by title and author.pdf": (pdf([PAPERS[7][0], "Bo Gone, A. Tamm1", *PROSE]), "used"),
    "by short title and doi.pdf": (pdf(["Short", "doi:10.1000/short", *PROSE]), "used"),
    "again.pdf": (pdf([PAPERS[1][0], "Ada Tamm", *PROSE]), "repeated"),
    "its preprint.xml": (jats(doi="10.1000/early"), "repeated"),
    "absent.xml": (jats("A paper that was taken down or is not yet listed"), "unknown_paper"),
    "other doi.xml": (jats(PAPERS[3][0], "10.1000/other"), "unknown_paper"),
    "short title.xml": (tei("Short"), "unknown_paper"),
    "cites a doi.pdf": (pdf(["Other roots", "Ada Tamm", *PROSE, "We extend doi:10.1000/roots here."]), "unknown_paper"),
    "in proceedings.pdf": (pdf([PAPERS[8][0], "Other beams", "Bo Gone", *PROSE]), "unknown_paper"),
    "shared title.xml": (tei(PAPERS[5][0]), "ambiguous_paper"),
    "held.xml": (jats(PAPERS[3][0], "10.1000/held"), "held_out"),
}


def test_only_texts_of_known_training_papers_are_used_under_the_snapshots_title_and_authors(spark, tmp_path):
    rows = {name: [] for name in TABLES}
    rows["authors"] = [{"author_id": 101, "name": "Zed Reyes"}, {"author_id": 102, "name": "Ada Tamm"}]
    for paper, (title, doi) in PAPERS.items():
        own = {"family_id": 1 if paper == 10 else paper, "split": "holdout" if paper == 9 else "train"}
        rows["papers"].append(own | {"paper_id": paper, "title": title, "doi": doi})
        rows["authorships"] += [{"paper_id": paper, "position": at, "author_id": 100 + at} for at in (2, 1)]
    snapshot = Lake.at(write_lake(tmp_path / "lake", rows)).published()
    (tmp_path / "texts").mkdir()
    for name, (content, _) in FILES.items():
        (tmp_path / "texts" / name).write_bytes(content)

    texts = read_texts(spark, tmp_path / "texts", snapshot, tmp_path / "scratch")
    result = write_passages(texts, out := tmp_path / "out", ShardSettings())

    outcomes = {row["file"]: row["outcome"] for row in read_rows(out / "_text/files")}
    assert outcomes == {name: outcome for name, (_, outcome) in FILES.items()}
    assert result["files"] == {"used": 4, "repeated": 2, "unknown_paper": 5, "ambiguous_paper": 1, "held_out": 1}
    passages = read_rows(out / PASSAGES)
    assert sorted((row["paper_id"], row["title"], row["authors"]) for row in passages) == [
        (paper, PAPERS[paper][0], ["Zed Reyes", "Ada Tamm"]) for paper in (1, 2, 4, 7)
    ]
    assert not any(name in str(passages) for name in ("Gone", "Müller", "Wang", "only the file"))
