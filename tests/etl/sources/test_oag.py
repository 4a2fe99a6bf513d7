import json

import pytest

from oag.errors import InputError
from oag.etl.io.files import DumpFile
from oag.etl.sources.aminer import source as aminer
from oag.etl.sources.common.parser import Parser
from oag.etl.sources.mag import source as mag
from oag.etl.sources.oag import file_types
from tests.dumps import damaged, dump_files, write_aminer

HEX, UUID = "ab" * 12, "00000000-0000-4000-8000-000000000000"
AUTHOR = {"id": 1, "name": "Ada Tamm", "pubs": [{"i": 7, "r": 0}], "orgs": ["Tartu"]}
VENUE = {"id": 5, "JournalId": 5, "DisplayName": "Graph Letters"}
INSTITUTION = {"id": 9, "DisplayName": "University of Tartu", "WikiPage": "", "country": "EE"}
PAIR = {"mid": 7, "aid": HEX}
TITLED = {"title": "Edges", "authors": [{"name": "Ada Tamm"}]}


def roles(tmp_path, name, text):
    (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text) + "\n")
    return tuple(source.role_of(DumpFile(tmp_path / name, name)) for source in (mag, aminer))


@pytest.mark.parametrize(
    ("name", "record", "halves", "label"),
    [
        ("mag_papers_0.txt", TITLED | {"id": UUID, "venue": "GD"}, "mag", "OAG v1"),
        ("aminer_papers_0.txt", TITLED | {"id": HEX, "venue": "GD"}, "aminer", "OAG v1"),
        ("mag_papers_0.txt", TITLED | {"id": "7", "venue": {"raw": "GD"}, "doc_type": ""}, "mag", "OAG v2"),
        ("a.txt", TITLED | {"id": HEX, "venue": {"raw": "GD"}}, "aminer", "OAG v2"),
        ("a.txt", TITLED | {"id": 7, "venue": {"name": "GD"}}, "mag aminer", "OAG v2.1"),
        ("v3.1_oag_publication_1.json", TITLED | {"id": HEX, "venue": "GD", "venue_id": ""}, "aminer", "OAG v3"),
        ("a.json", {"id": UUID, "title": "T", "authors": ["Ada Tamm"]}, "aminer", "citation network v10"),
        ("a.txt", TITLED | {"id": "7", "venue": {"raw": "GD"}, "fos": []}, "aminer", "citation network v11"),
        ("a.json", TITLED | {"id": 7, "venue": {"raw": "GD"}, "fos": []}, "aminer", "citation network v12"),
        ("a.json", TITLED | {"_id": HEX}, "aminer", "citation network v13"),
        ("a.json", [TITLED | {"id": HEX, "venue": {"raw": "GD"}}], "aminer", "citation network v14"),
        ("mag_authors_0.txt", AUTHOR, "mag", "OAG authors"),
        ("a.txt", AUTHOR | {"id": HEX}, "aminer", "OAG authors"),
        ("aminer_venues.txt", VENUE, "aminer", "OAG venues"),
        ("mag_1.txt", INSTITUTION, "mag", "OAG affiliations"),
        ("paper_linking_pairs.txt", PAIR, "mag aminer", "OAG paper pairs"),
        ("venue_linking_pairs.txt", PAIR, "mag aminer", "OAG venue pairs"),
    ],
)
def test_the_release_and_the_half_are_recognised(tmp_path, name, record, halves, label):
    role = f"{'array' if isinstance(record, list) else 'json'}, {label}"
    assert roles(tmp_path, name, record) == tuple(role if half in halves else None for half in ("mag", "aminer"))


def test_a_record_without_a_name_does_not_change_what_a_file_is(tmp_path):
    text = "".join(json.dumps(record) + "\n" for record in (AUTHOR, {"id": 2}, AUTHOR))
    assert roles(tmp_path, "mag_authors_0.txt", f"broken\n{text}") == ("json, OAG authors", None)


@pytest.mark.parametrize(
    "text",
    [
        {"id": "https://openalex.org/W1", "title": "T"},
        {"meta": {}, "results": [{"id": "W1", "title": "T"}]},
        {"DOI": "10.1000/1", "title": ["T"]},
        json.dumps({"items": [{"DOI": "10.1000/1", "title": ["T"]}] * 9_000}, indent=1),
        {"id": "0704.0001", "title": "T", "authors_parsed": []},
        {"error": "Not found"},
        "<?xml version='1.0'?><PubmedArticleSet/>",
        '<!DOCTYPE html><script>\n{"id": 1, "title": "T"}\n</script>',
        "#index 1\n#n Ada Tamm\n#a Tartu\n#pc 1\n",
        "",
    ],
    ids=range(10),
)
def test_json_of_other_sources_gets_no_role(tmp_path, text):
    assert roles(tmp_path, "part.json", text) == (None, None)


@pytest.mark.parametrize(
    ("kind", "record"), [("authors", AUTHOR), ("venues", VENUE), ("affiliations", INSTITUTION), ("paper pairs", PAIR)]
)
def test_any_damage_affects_only_its_own_line(tmp_path, kind, record):
    line = json.dumps(record).encode()
    (tmp_path / "a").write_bytes(b"".join(line + b"\n" + other + b"\n" for other in damaged(line, 200)))
    entries = list(file_types.ENTITY_FORMATS[kind][f"json, OAG {kind}"].parse(DumpFile(tmp_path / "a", "a")))
    assert [item["line"] for item in entries] == list(range(1, 401))
    assert {item["outcome"] for item in entries[::2]} == {"not_a_paper"}


def test_the_other_files_complete_the_papers(spark, tmp_path):
    byline = [{"name": "A. Tamm", "org_id": 9}, {"id": 2, "org": "Oslo"}, {"name": "Cy Ilves"}, {"id": 404}]
    files = {
        "mag_papers_0": [{"id": 7, "title": "Edges", "authors": byline, "venue": {"id": 5}}, {"id": 8, "title": "T"}],
        "aminer_papers_0": [TITLED | {"id": HEX}],
        "mag_authors_0": [AUTHOR, {"id": 2, "name": "Bo Li", "pubs": [{"i": 7, "r": 2}]}],
        "mag_venues": [VENUE],
        "mag_affiliations": [INSTITUTION],
        "paper_linking_pairs": [PAIR, {"mid": 404, "aid": "x"}],
        "author_linking_pairs": [{"mid": 1, "aid": "a"}],
        "venue_linking_pairs": [{"mid": 5, "aid": "v"}],
    }
    for name, records in files.items():
        write_aminer(tmp_path / "in" / f"{name}.txt", records)
    paper, bare = (
        mag.read(Parser(spark, tmp_path, tmp_path), dump_files("mag", tmp_path / "in")).papers.sort("line").collect()
    )
    assert (paper.same_as, bare.same_as, bare.venue, bare.authors) == ([f"aminer:{HEX}"], None, None, None)
    assert tuple(paper.venue) == ("5", "Graph Letters", "journal", None, ["aminer:v"], None, None)
    assert [
        (item.name, item.source_id, item.profile_name, item.profile_affiliations, item.same_as)
        for item in paper.authors
    ] == [
        ("A. Tamm", "1", "Ada Tamm", ["Tartu"], ["aminer:a"]),
        ("Bo Li", "2", "Bo Li", None, None),
        ("Cy Ilves", None, None, None, None),
    ]
    assert [
        item.affiliations and [(org.printed, org.name, org.country) for org in item.affiliations]
        for item in paper.authors
    ] == [
        [(None, "University of Tartu", "EE")],
        [("Oslo", None, None)],
        None,
    ]


def test_pairs_of_another_release_are_refused(spark, tmp_path):
    write_aminer(tmp_path / "in" / "aminer_papers_0.txt", [TITLED | {"id": "cd" * 12}])
    write_aminer(tmp_path / "in" / "paper_linking_pairs.txt", [PAIR])
    with pytest.raises(InputError, match=r"paper_linking_pairs\.txt: only 0 of 1 linking pairs"):
        aminer.read(Parser(spark, tmp_path, tmp_path), dump_files("aminer", tmp_path / "in"))
