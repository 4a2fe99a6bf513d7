"""However the flags are given, MAG's half of OAG is read once, as one source."""

import gzip

import pytest

from oag.etl.ingest.dumps import find_dumps
from tests.dumps import write_aminer, write_mag

OWN = {"id": "ab" * 12, "title": "Edges", "venue": {"raw": "GD"}}
RELEASES = {
    "v1": {"id": "00000000-0000-4000-8000-000000000000", "title": "Edges", "venue": "GD"},
    "v2": {"id": "7", "title": "Edges", "venue": {"raw": "GD"}, "doc_type": ""},
    "v2.1": {"id": 7, "title": "Edges", "venue": {"name": "GD"}},
}


@pytest.fixture(params=RELEASES)
def paper(request):
    return RELEASES[request.param]


def read(**sources):
    dumps = find_dumps({source: paths if isinstance(paths, list) else [paths] for source, paths in sources.items()})
    return {dump.source: sorted(file.path.name for file in dump.files) for dump in dumps}


@pytest.mark.parametrize("name", ["mag_papers_0.txt", "mag/papers.txt", "renamed.txt"])
def test_one_half_under_both_flags(tmp_path, paper, name):
    write_aminer(file := tmp_path / "oag" / name, [paper])
    (tmp_path / "link").symlink_to(tmp_path / "oag")
    (tmp_path / "copy.gz").write_bytes(gzip.compress(file.read_bytes()))
    for path in (tmp_path / "oag", file.parent, file, tmp_path / "link", tmp_path / "copy.gz"):
        assert read(mag=tmp_path / "oag", aminer=path) == {"mag": [file.name]}
    assert read(aminer=tmp_path / "oag") == {"aminer": [file.name]}


@pytest.mark.parametrize("name", ["mag_papers_0.txt", "renamed.txt"])
def test_both_halves_and_their_pairs(tmp_path, paper, name):
    write_aminer(tmp_path / "m" / name, [paper])
    write_aminer(tmp_path / "m" / (pairs := "paper_linking_pairs.txt"), [{"mid": paper["id"], "aid": OWN["id"]}])
    write_aminer(tmp_path / "a" / (own := "aminer_papers_0.txt"), [OWN])
    for paths in (tmp_path, [tmp_path / "a", tmp_path / "m"]):
        assert read(mag=tmp_path, aminer=paths) == {"aminer": [own, pairs], "mag": sorted([name, pairs])}
    assert read(mag=tmp_path, aminer=tmp_path / "m") == {"mag": sorted([name, pairs])}


def test_a_file_given_only_under_the_other_flag_is_read(tmp_path, paper):
    write_aminer(first := tmp_path / "mag_papers_0.txt", [paper])
    write_aminer(second := tmp_path / "mag_papers_1.txt", [paper | {"title": "Nodes"}])
    write_mag(tmp_path / "tables", Papers=[{"PaperId": 7, "OriginalTitle": "Edges"}])
    assert read(mag=first, aminer=second) == {"mag": [first.name, second.name]}
    assert read(mag=tmp_path / "tables", aminer=first) == {"mag": ["Papers.txt", first.name]}
